"""A parsed page, with what every source of evidence asks of it."""

import re
import threading
from functools import cached_property

from selectolax.lexbor import LexborCSSSelector, LexborDocumentOptions, LexborHTMLParser, LexborNode

from tidings.prices.reader import markup
from tidings.prices.reader.address import Address

MAX_TITLE = 300
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_TITLE_CLASS = re.compile(r"(?:product|item|article|goods)[\w-]{0,12}(?:name|title)|title", re.IGNORECASE)


class _Engine(threading.local):
    """Making a selector engine costs more than parsing a small page, so each thread keeps one."""

    def __init__(self) -> None:
        self.find = LexborCSSSelector().find  # type: ignore[no-untyped-call]


_engine = _Engine()


def select(node: LexborNode, query: str) -> list[LexborNode]:
    return _engine.find(query, node)


def text_of(node: LexborNode) -> str:
    return " ".join(node.text(separator=" ")[: 10 * MAX_TITLE].split())[:MAX_TITLE]


def likeness(name: str, other: str) -> float:
    """From 0 to 1. High when one name holds the other, as a page's title holds its product's name."""
    if name == other:
        return 1.0 if name else 0.0
    ours, theirs = (set(_WORD.findall(text[:MAX_TITLE].lower())) for text in (name, other))
    shared = len(ours & theirs)
    return shared and (shared / min(len(ours), len(theirs)) + shared / len(ours | theirs)) / 2


class Page:
    def __init__(self, html: bytes, url: str, *, abridge: bool = False) -> None:
        """`html` is UTF-8."""
        self.html = html
        self.address = Address(url)
        whole, self.scripts = markup.split(html)
        wanted = markup.around_heading(whole) if abridge else whole
        self.markup = markup.safe_part(wanted)
        self.abridged = len(wanted) < len(whole)
        self.cut_short = len(self.markup) < len(wanted)
        self.tree = LexborHTMLParser(self.markup, options=LexborDocumentOptions.WO_EVENTS, scripting=True)
        root = self.tree.root
        assert root is not None
        self.root = root
        self.meta: dict[str, str] = {}
        for node in self.tree.tags("meta")[:500]:
            tag = node.attributes
            if (key := tag.get("property") or tag.get("name")) and (content := tag.get("content")):
                self.meta.setdefault(key.lower(), content[:2000].strip())
        titles = self.tree.tags("title")
        self.tab_title = text_of(titles[0]) if titles else ""
        self.headings = [(node, text) for node in self.tree.tags("h1")[:12] if (text := text_of(node))]

    @property
    def language(self) -> str:
        return (self.root.attrs.get("lang") or self.meta.get("og:locale", ""))[:20]

    @cached_property
    def names(self) -> list[str]:
        """What the page says it is about."""
        names = (*(text for _, text in self.headings[:3]), self.meta.get("og:title"), self.tab_title)
        return [name[:MAX_TITLE] for name in names if name]

    def is_about(self, name: str) -> float:
        if name in self.names:
            return 1.0
        return max((likeness(name, ours) for ours in self.names), default=0.0)

    def heading(self, product: str | None) -> tuple[LexborNode, str] | None:
        """The element that names the product. An `h1` may be the shop's logo or a dialog's title."""
        wanted = product or self.meta.get("og:title") or self.tab_title
        if len(self.headings) == 1 and self.headings[0][1] == wanted:
            return self.headings[0]
        shop = self.meta.get("og:site_name", "").lower()
        headings = [heading for heading in self.headings if heading[1].lower() != shop]
        best = max(headings, key=lambda heading: likeness(heading[1], wanted), default=None)
        if best and (not wanted or likeness(best[1], wanted) > 0.6):
            return best
        others = [
            (node, text_of(node))
            for node in select(self.root, "h2, h3, [itemprop=name], [class*=name i], [class*=title i]")[:150]
            if node.tag in ("h2", "h3") or _TITLE_CLASS.search(node.attrs.sget("class", "")[:200] or "title")
        ]
        other = max(others, key=lambda heading: likeness(heading[1], wanted), default=None)
        return other if other and likeness(other[1], wanted) > 0.7 else best
