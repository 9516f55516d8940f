// More that the console's pages ask for by attribute:
//   [data-same-as=SELECTOR]                   presses that button
//   [data-field][data-line][data-column]      puts the caret there
//   [data-once]                               is the answer to a form, and goes with a reload or on leaving
//   [data-added]                              takes the focus
//   [data-locale]                             has the preview follow its language while it is typed in

function putCaret(field, line, column) {
  const lines = field.value.split("\n");
  // The server counts characters, and a field counts UTF-16 units.
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n");
  field.closest("details")?.setAttribute("open", "");
  field.focus();
  field.setSelectionRange(before.length, before.length + 1);
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-same-as], [data-field]");
  const { sameAs, field, line, column } = button?.dataset ?? {};
  if (sameAs) document.querySelector(sameAs).click();
  else if (field) putCaret(document.getElementsByName(field)[0], line, column);
});

addEventListener("input", ({ target }) => {
  const part = target.closest("[data-locale]");
  if (part && target.form.elements.reading) target.form.elements.reading.value = part.dataset.locale;
});

const once = document.querySelector("[data-once]");
if (once) {
  history.replaceState(null, "", document.body.dataset.address);
  addEventListener("pagehide", () => once.remove());
}

const wrong = document.querySelector("textarea[aria-invalid]");
const place = wrong?.nextElementSibling.textContent.match(/, line (\d+)(?:, column (\d+))?/);
if (place) putCaret(wrong, place[1], place[2] ?? 1);
document.querySelector("[data-added] textarea")?.focus();
