// <tidings-inbox>: a bell with a count, and the list behind it.

import { Inbox, Tidings, safeUrl, tokenFrom } from "./tidings-client.js";
import { TEXTS, ago, h, icon, preferenceBoxes } from "./tidings-parts.js";

const BELL = "M5 17h14l-1.5-2.5V10a5.5 5.5 0 0 0-11 0v4.5zM10 20.5h4";
const CHECK = "m5 12.5 4.5 4.5L19 7.5";
const CHECKS = "m2 12.5 4.5 4.5L16 7.5M12 16.5l.5.5L22 7.5";
const ENVELOPE = "M3 6h18v12H3zM3 7l9 6.5L21 7";
const SLIDERS = "M4 8h16M4 16h16M9 5v6M15 13v6";
const TRASH = "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13";
const LONG_BODY = /^(.{280}|(.*?\n){4})/s;
const LONG_TITLE = 160;
const MARGIN = 8;

// A constructed sheet needs nothing of the page's Content-Security-Policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(`
:host {
  --_background: var(--tidings-background, light-dark(#fffefc, #1a1e29));
  --_text: var(--tidings-text, light-dark(#1d2230, #e9e7e1));
  --_soft: var(--tidings-soft, light-dark(#5b6070, #a3a9b9));
  --_line: var(--tidings-line, light-dark(#e2ded3, #2c3242));
  --_accent: var(--tidings-accent, light-dark(#27479c, #9db5ff));
  display: inline-block;
  vertical-align: middle;
}
:host([inline]) { display: block; }
:host([hidden]), [hidden] { display: none !important; }
* { box-sizing: border-box; }
h2, p, ul { margin: 0; padding: 0; }
:focus-visible { outline: 2px solid var(--_accent); outline-offset: -2px; }
[tabindex]:focus-visible { outline: 0; }
button, a { padding: 0; border: 0; border-radius: 7px; background: none; color: inherit; font: inherit; text-align: start; text-decoration: none; cursor: pointer; }
button:disabled { opacity: .4; cursor: default; }
.icon { width: 1.25em; height: 1.25em; fill: none; stroke: currentColor; stroke-width: 1.7; stroke-linecap: round; stroke-linejoin: round; }
.unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
[part=bell] { position: relative; display: grid; place-items: center; width: 2em; height: 2em; font-size: 1.2em; }
[part=count] { position: absolute; top: 0; inset-inline-start: 52%; min-width: 17px; padding: 0 4px; border-radius: 9px; background: var(--tidings-badge, #b02f1c); color: var(--tidings-badge-text, #fff); font: 600 11px/17px system-ui, sans-serif; text-align: center; white-space: nowrap; }
[part=panel] { padding: 0; overflow: hidden auto; border: 1px solid var(--_line); border-radius: var(--tidings-radius, 10px); background: var(--_background); color: var(--_text); font: var(--tidings-font, 14px/1.45 system-ui, sans-serif); letter-spacing: normal; text-align: start; text-transform: none; white-space: normal; overflow-wrap: anywhere; }
[popover] { inset: auto; width: min(var(--tidings-width, 400px), 100vw - 16px); margin: 0; box-shadow: 0 12px 40px #0003; overscroll-behavior: contain; scroll-padding-top: 4em; }
header { position: sticky; top: 0; z-index: 2; display: flex; align-items: center; gap: 2px; padding: .5em; padding-inline-start: 1.9em; border-bottom: 1px solid var(--_line); background: inherit; }
h2 { flex: 1; font-size: 1.05em; font-weight: 600; }
[part~=tool] { position: relative; z-index: 1; display: grid; flex: none; place-items: center; min-width: 2.4em; height: 2.4em; color: var(--_soft); }
[part~=filter] { padding: 0 .7em; }
[part~=tool]:enabled:hover, [part~=tool][aria-pressed=true] { background: color-mix(in srgb, var(--_accent) 12%, transparent); color: var(--_accent); }
li { position: relative; display: flex; gap: 2px; padding: .75em .5em; padding-inline-start: 1.9em; }
li + li, [part=more], fieldset + fieldset { border-top: 1px solid var(--_line); }
li > div { display: grid; flex: 1; grid-template-columns: minmax(0, 1fr); gap: .15em; overflow: hidden; }
li > button { margin-top: -.45em; }
[part~=unread] { background: color-mix(in srgb, var(--_accent) 5%, transparent); }
[part~=unread]::before { content: ""; position: absolute; top: 1.25em; inset-inline-start: .75em; width: .5em; height: .5em; border: .25em solid var(--_accent); border-radius: 50%; background: var(--_accent); box-sizing: border-box; }
[part~=unread] [part=title] { font-weight: 600; }
a::after { content: ""; position: absolute; inset: 0; }
a:hover { text-decoration: underline; }
[part=body], time, small, [part=empty] { color: var(--_soft); }
[part=body] { white-space: pre-line; }
time { font-size: .87em; }
.long [part=title] span, .long [part=body] { display: -webkit-box; overflow: hidden; -webkit-box-orient: vertical; -webkit-line-clamp: 3; }
[part=expand] { position: relative; justify-self: start; min-height: 24px; color: var(--_accent); }
[part=more] { width: 100%; padding: .75em; border-radius: 0; color: var(--_accent); text-align: center; }
[part=empty] { padding: 3em 1em; text-align: center; }
[part=notice]:not(:empty) { padding: .5em 1.9em; background: color-mix(in srgb, #e9a820 18%, transparent); }
fieldset { min-width: 0; margin: 0; padding: .75em 1.9em; border: 0; }
legend { float: inline-start; width: 100%; padding: 0; font-weight: 600; }
.choices { display: flex; flex-wrap: wrap; gap: 0 1.1em; clear: both; }
.check { display: flex; align-items: center; gap: .45em; min-height: 2em; }
input { width: 1.15em; height: 1.15em; margin: 0; accent-color: var(--_accent); }
input:focus-visible { outline-offset: 2px; }
`);

export class TidingsInbox extends HTMLElement {
  static observedAttributes = ["server", "token", "token-url", "texts", "inline", "page-size", "background", "lang"];

  client = null;
  inbox = null;
  #root = this.attachShadow({ mode: "open" });
  #token;
  #texts;
  #rows = new Map();
  #parts;
  #life;
  #isDue = false;
  #hasFailed = false;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [sheet];
    // A page may have set these before this script had loaded.
    for (const name of ["token", "texts"].filter((name) => Object.hasOwn(this, name))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  get token() {
    return this.#token;
  }

  // React gives a new function and a new object at every render, and neither is a reason to start again.
  set token(token) {
    const [before, after] = [this.#token, token].map((each) => (typeof each === "function" ? true : JSON.stringify(each)));
    this.#token = token;
    if (before !== after) this.#restart();
  }

  get texts() {
    return this.#texts;
  }

  set texts(texts) {
    const before = JSON.stringify(this.#texts);
    this.#texts = typeof texts === "string" ? JSON.parse(texts) : texts;
    if (this.#parts && before !== JSON.stringify(this.#texts)) this.#build();
  }

  attributeChangedCallback(name, before, value) {
    if (name === "token" || name === "texts") this[name] = value;
    else if (before !== value) this.#restart();
  }

  connectedCallback() {
    this.#restart();
  }

  disconnectedCallback() {
    this.#life?.abort();
    this.inbox?.stop();
  }

  // After the rest of this task's changes, so that several attributes make one connection.
  #restart() {
    this.disconnectedCallback();
    const { signal } = (this.#life = new AbortController());
    queueMicrotask(() => this.isConnected && !signal.aborted && this.#start(signal));
  }

  #start(signal) {
    const url = this.getAttribute("token-url");
    const token = () => (typeof this.#token === "function" ? this.#token() : (this.#token ?? (url && tokenFrom(url)())));
    this.client = new Tidings({ server: this.getAttribute("server"), token });
    this.inbox = new Inbox(this.client, {
      pageSize: Number(this.getAttribute("page-size")) || 20,
      background: this.hasAttribute("background"),
      onNotification: (item) => {
        if (!item.read) this.#parts.news.textContent = this.#text("arrived", { title: item.title ?? "" });
        this.#emit("notification", item);
      },
    });
    this.inbox.subscribe(() => this.#drawSoon());
    this.#build();
    this.inbox.start();
    const timer = setInterval(() => this.#tellTimes(), 30_000);
    signal.addEventListener("abort", () => clearInterval(timer));
    for (const type of ["resize", "scroll"]) {
      addEventListener(type, () => this.#parts.panel.matches(":popover-open") && this.#place(), { signal, capture: true });
    }
  }

  #text = (name, values = {}) => {
    const text = this.#texts?.[name] ?? TEXTS[name];
    return typeof text === "function" ? text(values) : text.replace(/\{(\w+)\}/g, (all, key) => values[key] ?? all);
  };

  #emit(name, detail) {
    return this.dispatchEvent(new CustomEvent(`tidings-${name}`, { detail, bubbles: true, composed: true, cancelable: true }));
  }

  #attempt = async (action) => {
    this.#hasFailed = await action().then(() => false, () => true);
    this.#drawSoon();
  };

  // A double click would delete the row that moves up, too.
  #tool(part, name, shape, action) {
    const onclick = (event) => event.detail > 1 || action();
    const label = this.#text(name);
    return h("button", { part: `tool ${part}`, title: label, "aria-label": label, onclick }, icon(shape));
  }

  #build() {
    const { inbox } = this;
    const text = this.#text;
    const isInline = this.hasAttribute("inline");
    const filter = () => inbox.reload({ unreadOnly: !inbox.state.unreadOnly });
    const parts = (this.#parts = {
      count: h("span", { part: "count" }),
      news: h("p", { class: "unseen", role: "status" }),
      heading: h("h2", { part: "heading", id: "heading" }),
      filter: h("button", { part: "tool filter", onclick: filter }, text("unread")),
      readAll: this.#tool("read-all", "markAllRead", CHECKS, () => this.#attempt(inbox.markAllRead)),
      settings: this.#tool("settings", "preferences", SLIDERS, () => this.#showPreferences(parts.preferences.hidden)),
      notice: h("p", { part: "notice", role: "status" }),
      list: h("ul", { part: "list" }),
      empty: h("p", { part: "empty" }),
      more: h("button", { part: "more", onclick: () => this.#attempt(() => inbox.loadMore()) }, text("more")),
      preferences: h("div", { part: "preferences", hidden: true }),
    });
    const onbeforetoggle = ({ newState }) => {
      if (newState === "open") return this.#place();
      // Chromium does not give the focus back from inside a shadow root.
      if (this.#root.activeElement) parts.bell.focus();
      this.#showPreferences(false);
    };
    const floating = { popover: true, role: "dialog", autofocus: true, onbeforetoggle };
    parts.panel = h("section", { part: "panel", id: "panel", tabindex: -1, "aria-labelledby": "heading", ...(!isInline && floating) },
      h("header", { part: "header" }, parts.heading, parts.filter, parts.readAll, parts.settings),
      parts.notice, parts.list, parts.empty, parts.more, parts.preferences,
    );
    parts.bell = h("button", { part: "bell", popovertarget: "panel", "aria-haspopup": "dialog", hidden: isInline },
      h("slot", { name: "icon" }, icon(BELL)), parts.count,
    );
    this.#rows.clear();
    this.#root.replaceChildren(parts.bell, parts.panel, parts.news);
    this.#draw();
  }

  // On the side of the bell that has more room, and never past the window's edge.
  #place() {
    const { top, bottom, right } = this.#parts.bell.getBoundingClientRect();
    const { clientWidth } = document.documentElement;
    const isBelow = innerHeight - bottom >= top;
    Object.assign(this.#parts.panel.style, {
      top: isBelow ? `${bottom + MARGIN}px` : "",
      bottom: isBelow ? "" : `${innerHeight - top + MARGIN}px`,
      left: `max(${MARGIN}px, ${Math.min(right, clientWidth - MARGIN)}px - var(--tidings-width, 400px))`,
      maxHeight: `min(var(--tidings-height, 560px), ${Math.max(top, innerHeight - bottom) - 2 * MARGIN}px)`,
    });
  }

  #showPreferences(isShown) {
    const { preferences } = this.#parts;
    preferences.hidden = !isShown;
    preferences.replaceChildren(h("p", { part: "empty" }, this.#text("loading")));
    this.#hasFailed = false;
    this.#draw();
    if (!isShown) return;
    this.#attempt(async () => {
      const boxes = preferenceBoxes(this.client, this.#text, this.#attempt);
      preferences.replaceChildren(...(await boxes.finally(() => preferences.replaceChildren())));
    });
  }

  // Once for all the events of a burst.
  #drawSoon() {
    if (this.#isDue) return;
    this.#isDue = true;
    setTimeout(() => {
      this.#isDue = false;
      this.#draw();
      this.#emit("change", this.inbox.state);
    });
  }

  #draw() {
    const { status, items, unread, loaded, more, unreadOnly } = this.inbox.state;
    const parts = this.#parts;
    const text = this.#text;
    const focused = this.#root.activeElement;
    const isOut = status === "signed-out";
    const isList = (parts.preferences.hidden ||= isOut);
    const notice = status === "offline" ? text("offline") : this.#hasFailed ? text("failed") : "";
    parts.bell.ariaLabel = unread ? text("bell", { count: unread }) : text("title");
    parts.count.textContent = unread > 99 ? "99+" : unread;
    parts.count.hidden = !unread;
    parts.heading.textContent = text(isList ? "title" : "preferences");
    parts.filter.ariaPressed = unreadOnly;
    parts.settings.ariaPressed = !isList;
    parts.settings.hidden = isOut;
    parts.readAll.disabled = !unread;
    parts.list.hidden = parts.filter.hidden = parts.readAll.hidden = !isList || isOut;
    parts.more.hidden = !isList || !more;
    parts.empty.hidden = !isList || more || items.length > 0;
    parts.empty.textContent = text(isOut ? "signedOut" : !loaded ? "loading" : unreadOnly ? "emptyUnread" : "empty");
    // A screen reader says it again each time that it is set.
    if (parts.notice.textContent !== notice) parts.notice.textContent = notice;
    this.#drawRows(items, focused);
  }

  // Rows that stay are not touched, so that focus, selection and scrolling stay too.
  #drawRows(items, focused) {
    const { list, panel, more } = this.#parts;
    const rowsBefore = [...list.children];
    const place = focused === more ? rowsBefore.length : rowsBefore.indexOf(focused?.closest("li"));
    const ids = new Set(items.map((item) => item.id));
    for (const [id, row] of this.#rows) {
      if (!ids.has(id) && this.#rows.delete(id)) row.element.remove();
    }
    let next = list.firstChild;
    for (const item of items) {
      const row = this.#rows.get(item.id) ?? this.#row(item);
      if (row.element === next) next = next.nextSibling;
      else list.insertBefore(row.element, next);
      if (row.item.read !== item.read || !this.#rows.has(item.id)) row.show(item);
      this.#rows.set(item.id, row);
    }
    const hasGrown = focused === more && items.length > place;
    if (focused && (hasGrown || !focused.isConnected || focused.hidden || focused.disabled)) {
      const neighbour = list.children[Math.min(place, items.length - 1)];
      (neighbour?.querySelector("[part=title]") ?? panel).focus();
    }
  }

  #row(item) {
    const { id, title, body, created_at } = item;
    const { inbox } = this;
    const href = safeUrl(item.url, document.baseURI);
    const open = (event) => {
      if (event.button > 1) return;
      if (!row.item.read) this.#attempt(() => inbox.markRead(id));
      if (!this.#emit("open", row.item)) event.preventDefault();
    };
    const link = href && { href, target: this.getAttribute("target"), rel: "noreferrer", onauxclick: open };
    const state = h("span", { class: "unseen", id: `state-${id}` });
    const heading = h(href ? "a" : "button", { part: "title", id: `title-${id}`, dir: "auto", "aria-describedby": state.id, onclick: open, ...link },
      h("span", null, title || this.#text("untitled")),
    );
    const isLong = title?.length > LONG_TITLE || LONG_BODY.test(body ?? "");
    const words = body && h("p", { part: "body", dir: "auto" }, body);
    const expand = ({ target }) => {
      target.parentNode.className = "";
      heading.focus({ preventScroll: true });
      target.remove();
    };
    const time = h("time", { part: "time", datetime: created_at, title: new Date(created_at).toLocaleString(this.#locale) }, ago(created_at, this.#locale));
    const mark = this.#tool("mark", "markRead", CHECK, () => this.#attempt(() => (row.item.read ? inbox.markUnread : inbox.markRead)(id)));
    const remove = this.#tool("delete", "delete", TRASH, () => this.#attempt(() => inbox.delete(id)));
    for (const tool of [mark, remove]) tool.setAttribute("aria-describedby", heading.id);
    const row = {
      item,
      time,
      element: h("li", null,
        h("div", { class: isLong && "long" }, heading, state, words, isLong && h("button", { part: "expand", onclick: expand }, this.#text("expand")), time),
        mark, remove,
      ),
      show: (item) => {
        row.item = item;
        row.element.part = item.read ? "item" : "item unread";
        state.textContent = item.read ? "" : this.#text("unread");
        mark.title = mark.ariaLabel = this.#text(item.read ? "markUnread" : "markRead");
        mark.replaceChildren(icon(item.read ? ENVELOPE : CHECK));
      },
    };
    return row;
  }

  #tellTimes() {
    for (const { item, time } of this.#rows.values()) time.textContent = ago(item.created_at, this.#locale);
  }

  // Pages get `lang` wrong, as in "en_US", and Intl would throw.
  get #locale() {
    return /^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2})?\b/i.exec(this.closest("[lang]")?.lang.replace("_", "-") ?? "")?.[0];
  }
}

if (!customElements.get("tidings-inbox")) customElements.define("tidings-inbox", TidingsInbox);
