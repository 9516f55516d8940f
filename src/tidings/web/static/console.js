// What the console's pages ask for by attribute:
//   [data-live=SECONDS][id]             is fetched afresh while the tab is in view
//   form[data-preview=URL][data-into]   is posted there as it changes, and the reply fills the element of that id
//   form[data-upload]                   sends its file as the body, and its other fields as the query
//   [data-open=ID], [data-close]        open and close a dialog
//   [data-copy=TEXT]                    copies
//   [data-submit]                       submits its form when it changes
//   iframe[data-markup]                 shows that markup in the sandbox
//   input[data-zone]                    gets the browser's time zone
//   [data-same-as=SELECTOR]             presses that button
//   [data-field][data-line][data-column] puts the caret there
//   [data-once]                         is the answer to a form, and goes with a reload or on leaving
//   [data-added]                        takes the focus
//   [data-locale]                       has the preview follow its language while it is typed in

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const fields = (form) => new URLSearchParams([...new FormData(form)].filter(([, value]) => typeof value === "string"));

const TIME_FORMATS = {
  clock: { hour: "numeric", minute: "2-digit" },
  day: { month: "short", day: "numeric" },
  moment: { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  exact: { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" },
};

function localise(root) {
  for (const time of all("time[data-as]", root)) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? {} : { year: "numeric" };
    time.textContent = moment.toLocaleString([], { ...TIME_FORMATS[time.dataset.as], ...year });
    time.title = moment.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
}

function putCaret(field, line, column) {
  const lines = field.value.split("\n");
  // The server counts characters, and a field counts UTF-16 units.
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n");
  field.closest("details")?.setAttribute("open", "");
  field.focus();
  field.setSelectionRange(before.length, before.length + 1);
}

function start() {
  localise(document);
  for (const input of all("input[data-zone]")) input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  all("dialog").find((dialog) => dialog.querySelector("[aria-invalid], [role=alert]"))?.showModal();
  const wrong = document.querySelector("[aria-invalid]");
  wrong?.closest("details")?.setAttribute("open", "");
  wrong?.focus();
  const place = wrong?.matches("textarea") && wrong.nextElementSibling.textContent.match(/, line (\d+)(?:, column (\d+))?/);
  if (place) putCaret(wrong, place[1], place[2] ?? 1);
  document.querySelector("[data-added] textarea")?.focus();
  const once = document.querySelector("[data-once]");
  if (once) {
    history.replaceState(null, "", document.body.dataset.address);
    addEventListener("pagehide", () => once.remove());
  }
  all("form[data-preview]").forEach(preview);
  all("iframe[data-markup]").forEach(fill);
}

const fill = (frame) => frame.contentWindow.postMessage(frame.dataset.markup, "*");

async function refresh() {
  const inUse = (part) => part.querySelector(":active, :focus-visible, dialog[open], details[open], [aria-busy]");
  const parts = all("[data-live]");
  if (parts.length && !document.hidden) {
    const reply = await fetch(document.body.dataset.address, { headers: { "tidings-refresh": "1" } }).catch(() => null);
    const html = reply?.ok && (await reply.text().catch(() => null));
    const page = html && parse(html);
    // It has become another page: the session has ended, say, or the first notification has come.
    if (page && page.title !== document.title) return location.replace(document.body.dataset.address);
    for (const part of parts) {
      const fresh = page && page.getElementById(part.id);
      part.classList.toggle("stale", !fresh);
      if (!fresh || inUse(part) || String(getSelection())) continue;
      localise(fresh);
      if (!part.isEqualNode(fresh)) part.replaceWith(fresh);
    }
  }
  scheduleRefresh();
}

const scheduleRefresh = () => setTimeout(refresh, 1000 * Math.min(30, ...all("[data-live]").map((part) => part.dataset.live)));

const previews = new WeakMap();

async function preview(form) {
  const target = document.getElementById(form.dataset.into);
  const turn = {};
  previews.set(form, turn);
  target.setAttribute("aria-busy", "true");
  await new Promise((resolve) => setTimeout(resolve, 250));
  if (previews.get(form) !== turn) return;
  const html = await fetch(form.dataset.preview, { method: "POST", body: fields(form), redirect: "error" })
    .then((reply) => (reply.ok ? reply.text() : null))
    .catch(() => null);
  if (previews.get(form) !== turn) return;
  target.removeAttribute("aria-busy");
  target.classList.toggle("stale", html === null);
  if (html === null) return;
  target.innerHTML = html;
  localise(target);
}

function upload(form) {
  const [file] = form.querySelector("[type=file]").files;
  const bar = form.appendChild(document.createElement("progress"));
  bar.ariaLabel = "Upload";
  const query = fields(form);
  const request = new XMLHttpRequest();
  const token = query.get("_token");
  query.delete("_token");
  query.set("_file", file?.name ?? "");
  request.open("POST", `${form.getAttribute("action")}?${query}`);
  request.setRequestHeader("tidings-form", token);
  request.setRequestHeader("content-type", /\.(nd)?jsonl?$/i.test(file?.name) ? "application/x-ndjson" : "text/csv");
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / (total || 1));
  request.onload = () => {
    const page = parse(request.response);
    document.title = page.title;
    document.body.replaceWith(page.body);
    history.replaceState(null, "", document.body.dataset.address);
    scrollTo(0, 0);
    start();
  };
  request.onerror = () => {
    bar.remove();
    form.removeAttribute("aria-busy");
    form.classList.add("stale");
  };
  request.send(file);
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  if ("upload" in form.dataset) {
    event.preventDefault();
    upload(form);
  }
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => form.removeAttribute("aria-busy")));

addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-open], [data-close], [data-copy]");
  if (!button) return;
  if ("open" in button.dataset) document.getElementById(button.dataset.open).showModal();
  else if ("close" in button.dataset) button.closest("dialog").close();
  else {
    // There is no clipboard on plain HTTP.
    if (!navigator.clipboard) return prompt("Copy this:", button.dataset.copy);
    await navigator.clipboard.writeText(button.dataset.copy);
    button.lastChild.textContent = "Copied";
  }
});

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-same-as], [data-field]");
  const { sameAs, field, line, column } = button?.dataset ?? {};
  if (sameAs) document.querySelector(sameAs).click();
  else if (field) putCaret(document.getElementsByName(field)[0], line, column);
});

addEventListener("input", ({ target }) => {
  const part = target.closest("[data-locale]");
  if (part && target.form.elements.reading) target.form.elements.reading.value = part.dataset.locale;
  if (target.form?.dataset.preview) preview(target.form);
});
addEventListener("change", ({ target }) => "submit" in target.dataset && target.form.requestSubmit());
addEventListener("message", ({ source }) => all("iframe[data-markup]").filter((frame) => frame.contentWindow === source).forEach(fill));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});

start();
scheduleRefresh();
