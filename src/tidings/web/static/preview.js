// Shows the markup that the framing page posts. The sandbox and its policy are what make that safe.
// Whatever they would block is taken out first, only so that they have little to report.
addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  const local = data.replace(/url\(\s*(?!['"]?data:)[^)]*\)|@import[^;]*;/gi, "none");
  const mail = new DOMParser().parseFromString(local, "text/html");
  for (const element of mail.querySelectorAll("script, link, meta, base, iframe, object, embed")) element.remove();
  for (const element of mail.querySelectorAll("*")) {
    for (const { name, value } of [...element.attributes]) {
      const loads = /^(src|srcset|poster|background)$/.test(name) && !value.startsWith("data:image/");
      if (loads || name.startsWith("on")) element.removeAttribute(name);
    }
  }
  document.documentElement.replaceChildren(mail.head, mail.body);
});
for (const kind of ["click", "submit"]) addEventListener(kind, (event) => event.preventDefault());
parent.postMessage("ready", "*");
