"""Likely product pages that a page links to."""

from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser


def product_links(html: bytes, url: str, limit: int) -> list[str]:
    links = (urljoin(url, link.attrs.sget("href")) for link in LexborHTMLParser(html).css("a[href]"))
    host = urlsplit(url).netloc
    return list(dict.fromkeys(link for link in links if link != url and urlsplit(link).netloc == host))[:limit]
