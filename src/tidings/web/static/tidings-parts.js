// What the inbox tag and the app both draw with. Text only ever becomes text nodes, never markup.

export const TEXTS = {
  title: "Notifications",
  bell: "Notifications, {count} unread",
  arrived: "New notification: {title}",
  untitled: "Notification",
  unread: "Unread",
  markRead: "Mark as read",
  markUnread: "Mark as unread",
  markAllRead: "Mark all as read",
  delete: "Delete",
  expand: "Show all",
  more: "Show older",
  loading: "Loading…",
  empty: "Nothing here yet.",
  emptyUnread: "You have read everything.",
  offline: "Cannot reach the server. Trying again…",
  signedOut: "Sign in to see your notifications.",
  failed: "That did not work. Try again.",
  preferences: "Preferences",
  channels: "In general",
  required: "Always sent",
  inbox: "Inbox",
  push: "Push",
  email: "Email",
  sms: "SMS",
  webhook: "Webhook",
  chat: "Chat",
};

const SVG_TAGS = /^(svg|path|rect|title)$/;
const UNITS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];

export function h(tag, attributes, ...children) {
  const element = document.createElementNS(`http://www.w3.org/${SVG_TAGS.test(tag) ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const icon = (d) => h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d }));

export function ago(time, locale) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", Infinity];
  return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-Math.floor(seconds / length), unit);
}

// The server works out what each choice leads to, so every box is read back after a change.
export async function preferenceBoxes(client, text, attempt) {
  const read = () => Promise.all([client.channels(), client.categories()]);
  const boxes = [];
  let known = await read();
  let saving = Promise.resolve();

  function show() {
    const [channels, categories] = known;
    for (const { box, category, name } of boxes) {
      box.checked = category
        ? categories.find((each) => each.name === category.name)?.channels[name]
        : channels.find((each) => each.name === name)?.enabled;
    }
  }

  async function save(category, choice) {
    const changes = category ? { categories: { [category.name]: choice } } : { channels: choice };
    const turn = (saving = saving.then(() =>
      attempt(async () => {
        await client.savePreferences(changes);
        known = await read();
      }),
    ));
    await turn;
    if (turn === saving) show();
  }

  function checkbox(category, name) {
    const box = h("input", { type: "checkbox", onchange: () => save(category, { [name]: box.checked }) });
    boxes.push({ box, category, name });
    return h("label", { class: "check" }, box, text(name));
  }

  const groups = [null, ...known[1]].map((category) =>
    h("fieldset", { part: "group" },
      h("legend", null, h("bdi", null, category ? (category.label ?? category.name) : text("channels"))),
      category?.required
        ? h("small", null, text("required"))
        : h("div", { class: "choices" }, known[0].map(({ name }) => checkbox(category, name))),
    ),
  );
  show();
  return groups;
}
