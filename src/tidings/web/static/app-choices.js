// The views of what a user gets: topics, and preferences with quiet hours.

import { ask, attempt, badge, button, card, check, empty, field, form, heading, list, row, select, soft, text, toast } from "./app-ui.js";
import { TEXTS, h, preferenceBoxes } from "./tidings-parts.js";

const MODES = [["notify", "Notify me"], ["inbox", "Inbox only"], ["muted", "Muted"]];

export async function topics({ client, changed }) {
  const [open, edges] = await Promise.all([client.topics(), client.all("/subscriptions")]);
  const openIds = new Set(open.map(({ id }) => id));
  const closed = edges.filter(({ topic }) => !openIds.has(topic)).map((edge) => ({ ...edge, id: edge.topic, isPrivate: true }));
  const joined = [...open.filter((topic) => topic.subscribed), ...closed];
  const others = open.filter((topic) => !topic.subscribed);

  function joinedRow({ id, name, notify, muted, isPrivate }) {
    const title = name ?? id;
    async function choose({ target: { value } }) {
      await attempt(async () => {
        await client.subscribe(id, value === "muted" ? { muted: true } : { muted: false, notify: value === "notify" });
        toast("Saved.");
      });
      await changed();
    }
    async function leave() {
      if (isPrivate && !(await ask(["Leave ", text(title), "?"], "It is private, so you cannot join it again yourself.", "Leave"))) return;
      await client.unsubscribe(id);
      await changed();
    }
    return row([text(title), " ", isPrivate && badge("plain", "Private")], null,
      select(MODES, { value: muted ? "muted" : notify ? "notify" : "inbox", "aria-label": `How to get ${title}`, onchange: choose }),
      button("Leave", leave, { class: "quiet small", "aria-label": `Leave ${title}` }),
    );
  }

  function otherRow({ id, name }) {
    const join = () => client.subscribe(id).then(changed);
    return row(text(name ?? id), null, button("Join", join, { class: "secondary small", "aria-label": `Join ${name ?? id}` }));
  }

  return [
    heading("Topics", "What you follow, and how loudly."),
    joined.length
      ? card("Yours", list(joined.map(joinedRow)))
      : card(null, empty("topics", "You follow no topic", others.length ? "Join one below." : "None is open to join yet.")),
    others.length && card("Open to join", list(others.map(otherRow))),
  ];
}

export async function preferences({ client, changed, announce }) {
  const saving = (action) => attempt(() => action().then(announce).then(() => toast("Saved.")));
  const [me, groups] = await Promise.all([client.me(), preferenceBoxes(client, (name) => TEXTS[name], saving)]);
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = [...new Set([me.timezone ?? here, here, ...Intl.supportedValuesOf("timeZone")])].sort();

  async function restore() {
    const { categories } = await client.request("GET", "/preferences");
    const taken = Object.fromEntries(Object.keys(categories).map((name) => [name, null]));
    await client.savePreferences({ channels: null, categories: taken });
    await changed("The defaults are back.");
  }

  async function saveQuietHours({ quiet, start, end, timezone }) {
    await client.saveMe({ quiet_hours: quiet ? { start, end } : null, timezone });
    await changed("Saved.");
  }

  return [
    heading("Preferences", "What reaches you, where, and when."),
    card("Channels", h("div", { class: "groups" }, groups), button("Restore the defaults", restore, { class: "secondary small" })),
    card("Quiet hours",
      soft("Alerts wait until they end. Your inbox still fills."),
      form("quiet-hours", "Save", saveQuietHours,
        check("Keep quiet hours", "quiet", Boolean(me.quiet_hours)),
        h("div", { class: "fields" },
          field("From", { name: "start", type: "time", required: true, value: me.quiet_hours?.start ?? "22:00" }),
          field("Until", { name: "end", type: "time", required: true, value: me.quiet_hours?.end ?? "07:00" }),
        ),
        field("Time zone", { name: "timezone", value: me.timezone ?? here, options: zones.map((zone) => [zone, zone.replaceAll("_", " ")]) }),
      ),
    ),
  ];
}
