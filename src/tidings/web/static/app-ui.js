// The forms, buttons and messages that the app's views share.

import { TidingsError } from "./tidings-client.js";
import { ago, h } from "./tidings-parts.js";

export const offers = JSON.parse(document.body.dataset.offers);
export const view = document.getElementById("view");
// There, only an app on the Home Screen gets pushes, and it has cookies of its own.
export const isIosTab = navigator.standalone === false && navigator.maxTouchPoints > 0;

export const text = (words) => h("bdi", null, words);
export const card = (title, ...content) => h("section", { class: "card stack" }, title && h("h2", null, title), content);
export const soft = (...words) => h("p", { class: "soft" }, words);
export const badge = (tone, words) => h("span", { class: `badge ${tone}` }, words);
export const notice = (tone, ...words) => h("p", { class: `notice ${tone}` }, words);
export const when = (time) =>
  h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time, "en").replace("now", "just now"));
export const list = (rows) => h("ul", { class: "list" }, rows);

export function heading(title, lead, action) {
  const words = h("div", null, h("h1", { class: "clamp", tabindex: -1 }, text(title)), lead && soft(lead));
  return h("div", { class: "heading" }, words, action);
}

export function row(title, details, ...controls) {
  return h("li", { class: "entry" },
    h("div", null, h("div", { class: "clamp" }, title), details && h("small", { class: "clamp" }, details)),
    h("div", { class: "row" }, controls),
  );
}

export function empty(section, title, advice) {
  const symbol = document.querySelector(`nav [href="#${section}"] .icon`).cloneNode(true);
  return h("div", { class: "empty" }, symbol, h("b", null, title), h("p", null, advice));
}

let toastTimer;

export function toast(words, tone = "good") {
  const element = document.querySelector(".toast");
  element.className = `toast notice ${tone}`;
  element.textContent = words;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), tone === "good" ? 4000 : 10_000);
}

// The server names a field as `target_price`. A person knows it by its label.
export function explain(error, labelOf = () => null) {
  if (error instanceof TypeError) return "Cannot reach the server. Check your connection, and try again.";
  if (!(error instanceof TidingsError)) return error.message;
  const words = error.message.replace(/^`[\w.]+`: /, "").replace(/`(.+?)`/g, (_, name) => labelOf(name)?.toLowerCase() ?? name);
  return words[0].toUpperCase() + words.slice(1);
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(explain(error), "bad");
  }
}

async function once(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  await action();
  element.ariaBusy = null;
}

export function button(label, action, attributes = { class: "secondary" }) {
  const onclick = (event) => event.detail > 1 || once(element, () => attempt(action));
  const element = h("button", { type: "button", onclick, ...attributes }, label);
  return element;
}

export function field(label, { name, hint, options, ...attributes }) {
  const id = `field-${name}`;
  const shared = { name, id, "aria-describedby": `${id}-error ${id}-hint` };
  const control = options ? select(options, { ...shared, ...attributes }) : h("input", { ...shared, ...attributes });
  return h("div", { class: "field" },
    h("label", { for: id }, label),
    control,
    h("p", { class: "error", id: `${id}-error` }),
    h("p", { class: "hint", id: `${id}-hint` }, hint),
  );
}

export function select(options, { value, ...attributes }) {
  return h("select", attributes, options.map(([each, label]) => h("option", { value: each, selected: each === value }, label)));
}

export function check(label, name, checked) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", name, id: `field-${name}`, checked }), label);
}

export const newPassword = (label) =>
  field(label, {
    name: "password", type: "password", required: true, autocomplete: "new-password",
    minlength: offers.shortestPassword, hint: `At least ${offers.shortestPassword} characters.`,
  });

// `submit` gets the values by name, with null for an empty one. After an error they stay as they were typed.
export function form(id, label, submit, ...fields) {
  const problem = h("p", { class: "notice bad", role: "alert" });
  const named = (name) => element.elements.namedItem(name ?? "");

  async function send() {
    for (const message of [problem, ...element.querySelectorAll(".error")]) message.replaceChildren();
    for (const control of element.elements) control.ariaInvalid = null;
    const values = [...new FormData(element)].map(([name, value]) => [name, value || null]);
    delete element.dataset.edited;
    try {
      await submit(Object.fromEntries(values));
    } catch (error) {
      element.dataset.edited = "";
      // The view may have been drawn again meanwhile.
      if (!element.isConnected) document.getElementById(id)?.replaceWith(element);
      const control = named(error.field);
      const message = control?.closest(".field")?.querySelector(".error") ?? problem;
      message.textContent = explain(error, (name) => named(name)?.labels[0].textContent);
      control?.setAttribute("aria-invalid", "true");
      control?.focus();
    }
  }

  const onsubmit = (event) => {
    event.preventDefault();
    once(element, send);
  };
  const element = h("form", { id, class: "stack", method: "post", onsubmit, oninput: () => (element.dataset.edited = "") },
    fields, problem, h("button", { onclick: (event) => event.detail > 1 && event.preventDefault() }, label),
  );
  return element;
}

// Resolves to whether the user chose `label`. Without one it only informs.
export function ask(title, words, label) {
  const dialog = h("dialog", { "aria-labelledby": "question" },
    h("form", { method: "dialog", class: "stack" },
      h("h2", { id: "question", class: "clamp" }, title),
      h("p", null, words),
      h("div", { class: "row" },
        h("button", { class: "secondary", autofocus: true }, label ? "Cancel" : "Close"),
        label && h("button", { class: "danger", value: "yes" }, label),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

// Draws a view again under the user's hands: what they have typed stays, and so does their place.
export function redraw(nodes) {
  const controls = () => [...view.querySelectorAll("h1, a, button, input, select, summary")];
  const focused = document.activeElement;
  const place = controls().indexOf(focused);
  const edited = [...view.querySelectorAll("form[data-edited]")];
  const unfolded = [...view.querySelectorAll("details[open]")];
  view.replaceChildren(...nodes);
  for (const old of edited) document.getElementById(old.id)?.replaceWith(old);
  for (const { id } of unfolded) document.getElementById(id)?.toggleAttribute("open", true);
  if (place < 0) return;
  const now = controls();
  (document.getElementById(focused.id) ?? now[Math.min(place, now.length - 1)]).focus({ preventScroll: true });
}
