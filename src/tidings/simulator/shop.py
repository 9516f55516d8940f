"""A shop that holds a crawler to its rules. An address is a path, and `attempts` is the request log."""

import json
import re
import zlib
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

from tidings.simulator.base import ACCEPT, Answer
from tidings.simulator.content import Content, ContentSimulator
from tidings.simulator.credentials import Credentials
from tidings.simulator.http1 import Request

HTML = {"content-type": "text/html; charset=utf-8"}

_ROBOTS = "/robots.txt"
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{title} | Simulated shop</title>
<script type="application/ld+json">{data}</script></head>
<body><header><a href="/">Simulated shop</a></header>
<main><h1>{title}</h1><p class="price">{price} {currency}</p>{buying}
<p>It is made to last, and is sent within two days.</p></main>
<aside class="related">{related}</aside></body></html>
"""
_BOT_CHECK = """<!doctype html><html><head><title>Robot check</title></head><body>
<h1>Are you a robot?</h1><p>Please verify that you are a human: complete the captcha.</p></body></html>"""


@dataclass
class Item:
    price: str
    currency: str = "USD"
    title: str = "Desk lamp"
    available: bool = True
    # Paths of other items.
    related: list[str] = field(default_factory=list)

    def page(self) -> bytes:
        stock = "https://schema.org/" + ("InStock" if self.available else "OutOfStock")
        offer = {"@type": "Offer", "price": self.price, "priceCurrency": self.currency, "availability": stock}
        data = {"@context": "https://schema.org", "@type": "Product", "name": self.title, "offers": offer}
        return _PAGE.format(
            title=escape(self.title),
            data=json.dumps(data).replace("<", "\\u003c"),
            price=escape(self.price),
            currency=escape(self.currency),
            buying="<button>Add to cart</button>" if self.available else "<p>Out of stock</p>",
            related="".join(
                f'<a class="product" href="{escape(path)}">Also liked</a>' for path in self.related
            ),
        ).encode()


class ShopSimulator(ContentSimulator[Request]):
    """Serves `items`, and any answer in `pages`, by path. A crawler that breaks a rule is served, and noted.

    The rules: no two requests closer than `rate` or `crawl_delay` allow, none during a `Retry-After`, none
    before robots.txt or for a path that begins with one in `disallow`, and a User-Agent that is honest.
    """

    THROTTLE = Answer(429)
    FAIL = Answer(500)
    GONE = Answer(404)
    BOT_CHECK = Answer(200, _BOT_CHECK, HTML)

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(credentials, port=port)
        self.items: dict[str, Item] = {}
        self.pages: dict[str, Answer] = {}
        self.rate: float | None = None
        self.crawl_delay: float | None = None
        self.disallow: list[str] = []
        self._has_read_robots = False
        self.closed_until = 0.0

    @property
    def section(self) -> dict[str, Any]:
        """A shop is no provider. This is what `[network]` needs to reach it."""
        return {"allow": ["127.0.0.1/32"], "public": False}

    def sell(self, path: str, price: str, **details: Any) -> str:
        """Adds or replaces an item, and returns its URL."""
        self.items[path] = Item(price, **details)
        return self.url(path)

    def redirect(self, path: str, location: str, status: int = 302) -> str:
        self.pages[path] = Answer(status, headers={"location": location})
        return self.url(path)

    def block(self, path: str, times: int | None = None) -> None:
        self.script(path, self.BOT_CHECK, times)

    def paths(self) -> list[str]:
        return [request.path for request in self.attempts]

    def read(self, request: Request) -> Request:
        return request

    def address(self, arrival: Request) -> str:
        return arrival.path

    def refusal(self, arrival: Request) -> Answer | None:
        return None if arrival.method == "GET" else Answer(405, f"a {arrival.method} request")

    def judge(self, arrival: Request) -> Answer:
        self.violations += self._broken_rules(arrival)
        answer = super().judge(arrival)
        if answer is ACCEPT:
            answer = self._document(arrival)
        elif answer.accepts and not (answer.text or isinstance(answer, Content)):
            # The script only delays it.
            answer = replace(self._document(arrival), delay=answer.delay, hang=answer.hang)
        if (wait := answer.headers.get("retry-after", "")).isdecimal():
            self.closed_until = arrival.at + int(wait)
        if arrival.path == _ROBOTS:
            self._has_read_robots = (answer.status or 200) < 500 and answer.status != 429 and not answer.drop
        return answer

    def _broken_rules(self, request: Request) -> list[str]:
        path, agent = request.path, request.headers.get("user-agent", "")
        gap = max(1 / self.rate if self.rate else 0, self.crawl_delay or 0)
        since = request.at - self.attempts[-1].at if self.attempts else gap
        rules = {
            "came too soon after the last request": since < gap,
            "came before the Retry-After had passed": request.at < self.closed_until,
            "came before robots.txt was read": path != _ROBOTS and not self._has_read_robots,
            "is disallowed by robots.txt": path != _ROBOTS and path.startswith(tuple(self.disallow)),
            "has no honest User-Agent with a contact": not re.fullmatch(r"Tidings\b.*\+\S+.*", agent),
        }
        return [f"{path} {rule}" for rule, broken in rules.items() if broken]

    def _document(self, request: Request) -> Answer:
        if page := self.pages.get(request.path):
            return page
        if request.path == _ROBOTS:
            lines = ["User-agent: *", *(f"Disallow: {start}" for start in self.disallow)]
            lines += [f"Crawl-delay: {self.crawl_delay:g}"] if self.crawl_delay else []
            return Answer(200, "\n".join(lines), {"content-type": "text/plain"})
        item = self.items.get(request.path)
        if item is None:
            return self.GONE
        body = item.page()
        etag = f'"{zlib.crc32(body):x}"'
        if request.headers.get("if-none-match") == etag:
            return Answer(304, headers={"etag": etag})
        return Content(headers=HTML | {"etag": etag}, body=body)
