"""Keepa's product API, with its tokens. Its only address is `/product`."""

import gzip
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tidings.simulator.base import ACCEPT, Answer
from tidings.simulator.content import Content, ContentSimulator
from tidings.simulator.credentials import Credentials
from tidings.simulator.http1 import Request

_DOMAINS = {str(domain) for domain in (1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12)}
_PARAMETERS = {"key", "domain", "asin", "stats", "history", "buybox"}
_ASINS = re.compile(r"[A-Z0-9]{10}(,[A-Z0-9]{10}){0,99}")
_INVALID_ASIN = 4


@dataclass
class Listing:
    """Prices are in the smallest unit, and -1 is no offer."""

    amazon: int = -1
    new: int = -1
    used: int = -1
    buy_box: int = -1
    title: str = "Desk lamp"
    product_type: int = 0
    bought_with: list[str] = field(default_factory=list)
    variations: list[str] = field(default_factory=list)


class KeepaSimulator(ContentSimulator[Request]):
    """`listings` are by domain and ASIN. An ASIN costs a token; `refill_rate` come each `refill_seconds`."""

    THROTTLE = Answer(429)
    FAIL = Answer(500)
    GONE = Answer(404)

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(credentials, port=port)
        self.key = "simulated-keepa-key"
        self.listings: dict[tuple[int, str], Listing] = {}
        self.tokens = self.refill_rate = 1000
        self.refill_seconds = 60.0
        self._refills_at: float | None = None

    @property
    def section(self) -> dict[str, Any]:
        """The `[crawler.keepa]` settings that point a server here."""
        return {"key": self.key, "endpoint": self.url()}

    @staticmethod
    def query(request: Request) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(request.path).query))

    def read(self, request: Request) -> Request:
        return request

    def address(self, arrival: Request) -> str:
        return urlsplit(arrival.path).path

    def refusal(self, arrival: Request) -> Answer | None:
        self._refill()
        query = self.query(arrival)
        problems = {
            "not a GET of /product": (arrival.method, self.address(arrival)) != ("GET", "/product"),
            "gzip is not accepted": "gzip" not in arrival.headers.get("accept-encoding", ""),
            "an unknown parameter": not query.keys() <= _PARAMETERS,
            "a bad domain": query.get("domain") not in _DOMAINS,
            "not 1 to 100 ASINs": not _ASINS.fullmatch(query.get("asin", "")),
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            return self._error(400, problem)
        if query.get("key") != self.key:
            return self._error(402, "an unknown key")
        return self._error(429, "no tokens are left") if self.tokens <= 0 else None

    def judge(self, arrival: Request) -> Answer:
        answer = super().judge(arrival)
        if answer is not ACCEPT:
            return answer
        query = self.query(arrival)
        asins = query["asin"].split(",")
        self.tokens -= len(asins)
        return self._reply(200, {"products": [self._product(asin, query) for asin in asins]})

    def _product(self, asin: str, query: dict[str, str]) -> dict[str, Any]:
        listing = self.listings.get((int(query["domain"]), asin))
        if listing is None:
            return {"asin": asin, "title": None, "productType": _INVALID_ASIN, "stats": None}
        buy_box = listing.buy_box if query.get("buybox") == "1" else -1
        current = [listing.amazon, listing.new, listing.used, *[-1] * 15, buy_box]
        return {
            "asin": asin,
            "domainId": int(query["domain"]),
            "title": listing.title,
            "productType": listing.product_type,
            "stats": {"current": current} if "stats" in query else None,
            "frequentlyBoughtTogether": listing.bought_with or None,
            "variations": [{"asin": other, "attributes": []} for other in listing.variations] or None,
        }

    def _refill(self) -> None:
        now = time.time()
        if self._refills_at and now >= self._refills_at:
            self.tokens, self._refills_at = self.tokens + self.refill_rate, None
        self._refills_at = self._refills_at or now + self.refill_seconds

    def _error(self, status: int, message: str) -> Content:
        return self._reply(status, {"error": {"type": "invalidRequest", "message": message}}, message)

    def _reply(self, status: int, fields: dict[str, Any], violation: str = "") -> Content:
        refill_in = round(((self._refills_at or 0) - time.time()) * 1000) + 1
        reply = {"tokensLeft": self.tokens, "refillIn": refill_in, "refillRate": self.refill_rate, **fields}
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        return Content(status, violation, headers, body=gzip.compress(json.dumps(reply).encode()))
