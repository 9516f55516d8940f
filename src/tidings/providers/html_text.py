"""The words and links of an HTML mail, for the text part of one that came without."""

import re
from html import unescape

# No branch can fail after a long scan, so broken markup takes linear time too.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*>|\Z)|<(/?[a-z!][a-z0-9]*)([^>]*)>?",
    re.IGNORECASE | re.DOTALL,
)
_HREF = re.compile(r"""\bhref\s*=\s*["']?(https?://[^\s"']+)""", re.IGNORECASE)
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "ul", "ol", "blockquote", "hr"}
_SPACING = {"br": "\n", "li": "\n- ", "/div": "\n", "/tr": "\n", "/td": " ", "/th": " "}


def extract(html: str) -> str:
    link = ""

    def replace(markup: re.Match[str]) -> str:
        nonlocal link
        tag = (markup[2] or "").lower()
        if tag == "a":
            href = _HREF.search(markup[3])
            link = f" ({href[1]})" if href else ""
        elif tag == "/a":
            shown, link = link, ""
            return shown
        return "\n\n" if tag.removeprefix("/") in _PARAGRAPHS else _SPACING.get(tag, "")

    text = unescape(_MARKUP.sub(replace, " ".join(html.split())))
    lines = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip()
