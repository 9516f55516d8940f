// The recipient's app: gets the visitor in, then draws the view that the address names.

import { account } from "./app-account.js";
import { preferences, topics } from "./app-choices.js";
import { devices, pushOffer } from "./app-devices.js";
import { arrive, linkIn, signIn, whyDead } from "./app-entrance.js";
import { keepSubscribed } from "./app-push.js";
import { post } from "./app-session.js";
import { attempt, button, card, explain, heading, isIosTab, offers, redraw, toast, view } from "./app-ui.js";
import { watches } from "./app-watches.js";
import { Tidings } from "./tidings-client.js";
import "./tidings-inbox.js";
import { h } from "./tidings-parts.js";

const inbox = async (app) => [heading("Inbox"), await pushOffer(app)];
const VIEWS = { inbox, topics, watches, preferences, devices, account };
const NAME = document.title;
const tabs = new BroadcastChannel(`tidings ${offers.app}`);
const nav = document.querySelector("nav");

const failure = (error, retry) => card(null,
  heading(error.status === 404 ? "That is not here" : "That did not load", explain(error)),
  error.status !== 404 && button("Try again", retry),
);

class App {
  #grant;
  #widget = h("tidings-inbox", { inline: true, target: "_blank", "page-size": 30 });
  #count = h("b", { class: "count", hidden: true });
  #section;
  #drawing;
  #timer;
  #wait;

  constructor(grant) {
    this.user = grant.user;
    this.#grant = grant;
    this.#connect();
    this.push = this.#startWorker();
    this.#widget.addEventListener("tidings-change", () => this.#showCount());
    this.#widget.addEventListener("tidings-notification", () => this.#section === "watches" && this.draw());
    view.after(this.#widget);
    nav.firstChild.append(this.#count);
    nav.hidden = false;
    addEventListener("hashchange", () => linkIn(location.hash) || this.#open({ focus: true }));
    for (const type of ["visibilitychange", "online"]) addEventListener(type, () => document.hidden || this.draw());
    this.#open({ focus: false });
  }

  // With tokens that the server trades for the cookie. That may be another user's by now, through another tab.
  #connect() {
    const token = async () => {
      const grant = this.#grant ?? (await post("token"));
      this.#grant = null;
      if (grant.user === this.user) return grant;
      location.reload();
      return new Promise(() => {});
    };
    this.client = new Tidings({ token });
    this.#widget.token = token;
  }

  // The registration, or null where there is no Web Push.
  async #startWorker() {
    if (!("serviceWorker" in navigator && "PushManager" in window)) return null;
    navigator.serviceWorker.onmessage = ({ data }) => (location.hash = data);
    if (!(await navigator.serviceWorker.register("worker.js", { type: "module" }).catch(() => null))) return null;
    const registration = await navigator.serviceWorker.ready;
    attempt(() => keepSubscribed(this.client, registration, this.user).then((hasChanged) => hasChanged && this.draw()));
    return registration;
  }

  announce = () => tabs.postMessage("data");

  changed = async (words) => {
    this.announce();
    await this.draw();
    if (typeof words === "string") toast(words);
  };

  // For what ends the session's token, which the stream would otherwise take for being signed out.
  async withoutStream(action) {
    this.#widget.remove();
    try {
      await action();
    } finally {
      this.#connect();
      view.after(this.#widget);
    }
  }

  async leave(action) {
    await this.withoutStream(async () => {
      await action();
      navigator.clearAppBadge?.().catch(() => {});
      tabs.postMessage("session");
      location.replace(location.pathname);
      await new Promise(() => {});
    });
  }

  // For a price that is still being read. Each wait is longer than the last.
  drawAgainSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => document.hidden || this.draw(), (this.#wait = Math.min(this.#wait * 1.5, 60_000)));
  }

  async #open({ focus }) {
    const [section] = location.hash.slice(1).split("/");
    this.#section = Object.hasOwn(VIEWS, section) ? section : "inbox";
    this.#wait = 500;
    for (const link of nav.children) link.ariaCurrent = link.hash === `#${this.#section}` ? "page" : null;
    this.#widget.hidden = true;
    this.#showCount();
    view.ariaBusy = "true";
    view.replaceChildren(h("div", { class: "skeleton" }), h("div", { class: "skeleton" }));
    scrollTo(0, 0);
    await this.draw();
    if (focus) view.querySelector("h1")?.focus();
  }

  async draw() {
    clearTimeout(this.#timer);
    const drawing = (this.#drawing = VIEWS[this.#section](this, location.hash.split("/")[1]));
    const nodes = await drawing.catch((error) => {
      if (view.ariaBusy || error.status === 404) return [failure(error, () => this.draw())];
      toast(explain(error), "bad");
      return null;
    });
    if (drawing !== this.#drawing || !nodes) return;
    view.ariaBusy = null;
    this.#widget.hidden = this.#section !== "inbox";
    redraw(nodes.filter(Boolean));
  }

  #showCount() {
    const { unread, loaded } = this.#widget.inbox?.state ?? {};
    this.#count.hidden = !unread;
    this.#count.replaceChildren(unread > 99 ? "99+" : unread, h("span", { class: "unseen" }, " unread"));
    document.title = `${unread ? `(${unread}) ` : ""}${nav.querySelector("[aria-current] span").textContent} · ${NAME}`;
    if (loaded) navigator.setAppBadge?.(unread).catch(() => {});
  }
}

async function start() {
  const link = linkIn(location.hash);
  // An app that is installed from an invite's page then opens with that invite.
  if (link?.invite && isIosTab) document.querySelector("[rel=manifest]").href += "?here=true";
  let app;
  addEventListener("hashchange", () => linkIn(location.hash) && location.reload());
  tabs.onmessage = ({ data }) => (data === "session" ? location.reload() : app?.draw());

  let grant = await post("token");
  const { user } = grant;
  let complaint;
  if (link) {
    try {
      if (await arrive(link, user)) grant = await post("token");
    } catch (error) {
      if (!(error.status < 429)) throw error;
      // Such an app opens with its invite every time.
      complaint = user && navigator.standalone ? null : whyDead(error);
    }
    history.replaceState(null, "", location.pathname);
  }
  while (!grant.token) {
    await signIn(complaint);
    grant = await post("token");
    complaint = grant.token ? null : "This browser did not keep the cookie that signs you in. Allow cookies for this site.";
  }
  if (grant.user !== user) tabs.postMessage("session");
  if (complaint) toast(complaint, "bad");
  app = new App(grant);
}

start().catch((error) => {
  view.ariaBusy = null;
  view.replaceChildren(failure(error, () => location.reload()));
});
