"""What a source is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

import msgspec

from tidings.net.getter import Get, Response

MAX_BYTES = 10 << 20

State = Literal["ok", "no_offer", "blocked", "not_found", "ambiguous", "forbidden", "failed"]


class Finding(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What one check of a product found. `forbidden` is by robots.txt."""

    state: State = "ok"
    amount: Decimal | None = None
    currency: str | None = None
    title: str | None = None
    available: bool | None = None
    confident: bool = False
    # For people: where the price was read.
    source: str = ""
    # The same for later readings from the same place.
    place: str = ""
    reason: str | None = None
    # URLs of other products, when they were asked for.
    related: list[str] = []


class Report(msgspec.Struct, gc=False):
    """What an answer means."""

    # One for each product, in order. Empty to leave the answer to be judged by its status.
    findings: list[Finding]
    # Seconds for which the service wants no other request.
    wait: float | None = None


class Source(ABC):
    # How many products one request may ask about.
    batch = 1
    # Whether requests go to an endpoint that the operator set. Such a one is held to neither the address
    # guard nor robots.txt, and its redirects are not followed.
    trusted = False

    @abstractmethod
    def group(self, url: str) -> str | None:
        """None unless it serves this product. Products of one group may share a request."""

    @abstractmethod
    def request(self, urls: Sequence[str]) -> Get:
        """Its URL is normalised. If the source is `trusted` it may hold a secret, and is kept nowhere."""

    @abstractmethod
    async def read(self, urls: Sequence[str], asked: str, response: Response, related: int) -> Report:
        """`asked` is where redirects led, and `related` how many other products to name for each.

        The body is whole, and the status is a success or an error.
        """


def failed(reason: str) -> Finding:
    return Finding(state="failed", reason=reason)


def host_of(url: str) -> str:
    """What politeness is counted by: a normalised URL's host name, with its port unless that is the usual."""
    return url.split("/", 3)[2].rpartition("@")[2].replace(".:", ":").rstrip(".")
