// What somebody sees before they are in: the forms, and the question that a link asks.

import { post } from "./app-session.js";
import { button, card, explain, field, form, heading, isIosTab, newPassword, notice, offers, soft, text, view } from "./app-ui.js";
import { h } from "./tidings-parts.js";

const BROWSERS = [["Edge", /Edg/], ["Firefox", /Firefox|FxiOS/], ["Chrome", /Chrom|CriOS/], ["Safari", /./]];
const SYSTEMS = [["iPhone", /iPhone/], ["iPad", /iPad/], ["Android", /Android/], ["Windows", /Windows/], ["Mac", /Mac/], ["Linux", /./]];

const among = (kinds) => kinds.find(([, pattern]) => pattern.test(navigator.userAgent))?.[0];

export function linkIn(address) {
  const [, kind, secret] = /#(invite|token)=([^&\s]*)/.exec(address) ?? [];
  return kind && { [kind]: secret };
}

function show(title, lead, ...content) {
  view.ariaBusy = null;
  view.replaceChildren(card(null, heading(title, lead), content));
  (view.querySelector("input") ?? view.querySelector("h1")).focus();
}

// Resolves once the visitor has signed in or declined, to whether they signed in. Rejects if the link is dead.
export async function arrive(link, current) {
  const guest = await post("link", link);
  if (guest.app !== offers.app) {
    location.replace(`/app/${guest.app}/#${new URLSearchParams(link)}`);
    return new Promise(() => {});
  }
  const enter = () => post("enter", { ...link, name: `${among(BROWSERS)} on ${among(SYSTEMS)}` });
  if (link.token && guest.user === current) return enter().then(() => true);

  const installsFirst = link.invite && isIosTab;
  return new Promise((resolve) => {
    const proceed = () => enter().then(() => resolve(true));
    show(
      link.invite ? "You are invited" : "Sign in with this link?",
      "Go on only if this is you. What you do here goes to this account.",
      h("p", { class: "bubble" },
        h("b", { class: "clamp" }, text(guest.name ?? guest.user)),
        h("small", { class: "clamp" }, text(guest.email ?? (guest.name && guest.user))),
      ),
      current && current !== guest.user && notice("warn", "This signs ", text(current), " out of this browser."),
      installsFirst && [
        h("p", null, "To get alerts on this device, install the app first. The invite works once, so use it there."),
        h("ol", null,
          h("li", null, "Tap Share, then Add to Home Screen."),
          h("li", null, "Open the new icon, and tap Continue."),
        ),
        soft("If the app asks you to sign in instead, paste this page's address into it."),
      ],
      h("div", { class: "row" },
        installsFirst ? button("Use it in this browser", proceed) : button("Continue", proceed, {}),
        button("Cancel", () => resolve(false), { class: "quiet" }),
      ),
    );
  });
}

export const whyDead = (error) =>
  error.status === 401 ? "This link has expired. Go back to where you found it, and open it again." : explain(error);

// Resolves once the visitor has signed in.
export function signIn(complaint) {
  return new Promise((resolve) => {
    const email = () => field("Email", { name: "email", type: "email", required: true, autocomplete: "username" });
    const other = (label, next) => button(label, next, { class: "quiet small" });
    const back = () => h("div", { class: "row" }, other("Back to sign in", login));
    const sending = (path) => (values) => post(path, values).then(resolve);

    function login() {
      show("Sign in", !offers.registration && "With no password, use your invite, or the link on the site that sent you here.",
        complaint && h("p", { class: "notice bad", role: "alert" }, complaint),
        form("login", "Sign in", sending("login"),
          email(),
          field("Password", { name: "password", type: "password", required: true, autocomplete: "current-password" }),
        ),
        h("div", { class: "row others" },
          offers.registration && other("Create an account", register),
          offers.reset && other("Forgot your password?", forgot),
          other("Use an invite", paste),
        ),
      );
      complaint = null;
    }

    function register() {
      const name = field("Name", { name: "name", autocomplete: "name", dir: "auto", hint: "Optional." });
      show("Create an account", null, form("register", "Create account", sending("register"), email(), newPassword("Password"), name), back());
    }

    function forgot() {
      async function send(values) {
        await post("/v1/accounts/forgot", values, { "tidings-app": offers.app });
        show("Check your mail", ["If ", text(values.email), " has an account, a link is on its way there."], back());
      }
      show("Reset your password", "You get a link by mail.", form("forgot", "Send the link", send, email()), back());
    }

    function paste() {
      async function send({ code }) {
        const hasEntered = await arrive(linkIn(code) ?? { invite: code.trim() }, null);
        return hasEntered ? resolve() : login();
      }
      const link = field("Invite link", { name: "code", required: true, autocomplete: "off", autocapitalize: "none" });
      show("Use an invite", "Paste the link that you were given.", form("invite", "Open the invite", send, link), back());
    }

    login();
  });
}
