"""What a request's result means, for its products and for its host."""

import re
import zlib
from typing import NamedTuple

import ada_url

from tidings import inputs
from tidings.errors import Invalid
from tidings.net.getter import DROPPED, Cut, Response, media_type
from tidings.net.guard import Guard
from tidings.net.handle import Failure, Fault
from tidings.prices import urls
from tidings.prices.crawler.crawls import Memo
from tidings.prices.crawler.timing import Trouble
from tidings.prices.sources.contract import MAX_BYTES, Finding, failed

MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)

_VALIDATOR = re.compile(r"[ -~]{1,200}")
_HOME_PAGE = re.compile(r"https?://[^/]+/(?:[a-z]{2}(?:[-_][a-zA-Z]{2})?/?)?(?:index\.\w+)?(?:#.*)?")
_SITE = re.compile(r"https?://[^/]+(?:/[a-z]{2}(?:[-_][a-z]{2})?(?=/))?|/(?=\?|$)")


class Setback(NamedTuple):
    """A result that holds no price."""

    finding: Finding
    # If the host is to be left alone for it.
    trouble: Trouble | None = None
    # Whether it says nothing yet, so that the request is just made again at the host's next turn.
    repeat: bool = False
    # Whether it may pass, so that the product is tried again before its interval is out.
    passing: bool = False


class BadRedirect(Exception):
    def __init__(self, finding: Finding, *, endless: bool = False) -> None:
        self.finding = finding
        self.endless = endless


def of_failure(failure: Failure) -> Setback:
    finding = failed(f"{failure.reason}.")
    if failure is DROPPED:
        return Setback(finding, repeat=True, passing=True)
    return Setback(finding) if failure.fault is Fault.REFUSED else Setback(finding, "failing", passing=True)


def of_status(response: Response) -> Setback:
    status = response.status
    if status in (404, 410):
        return Setback(Finding(state="not_found", reason=f"The shop has no such page (HTTP {status})."))
    if status == 429:
        reason = "The shop asks for fewer requests (HTTP 429)."
        return Setback(Finding(state="blocked", reason=reason), "throttled", repeat=True, passing=True)
    if status in (401, 403, 451) or "cf-mitigated" in response.headers:
        return of_block(f"The shop refuses the crawler (HTTP {status}).")
    finding = failed(f"The shop answered HTTP {status}.")
    if status == 503 and response.retry_after:
        return Setback(finding, "throttled", repeat=True, passing=True)
    return Setback(finding, "failing", passing=True) if status >= 500 or status == 408 else Setback(finding)


def of_robots(response: Response, timeout: float) -> Setback | None:
    """None if the answer tells what may be fetched."""
    if response.status == 429 or response.status >= 500:
        return of_status(response)
    is_broken = response.status < 300 and response.cut not in (None, Cut.TOO_LARGE)
    return of_cut(response, timeout) if is_broken else None


def of_block(reason: str) -> Setback:
    return Setback(Finding(state="blocked", reason=reason), "blocked")


def of_cut(response: Response, timeout: float) -> Setback:
    match response.cut:
        case Cut.TOO_LARGE:
            return Setback(failed(f"The page is past the limit of {MAX_BYTES >> 20} MB after decompression."))
        case Cut.WRONG_TYPE:
            kind = re.sub(r"[^\w/+.-]", "", media_type(response.headers))[:60]
            return Setback(failed(f"The answer is {kind}, not HTML. Use the address of the product's page."))
        case Cut.TOO_SLOW:
            return Setback(failed(f"The page did not end within {timeout:g} s."), "failing", passing=True)
        case Cut.NO_ROOM:
            return Setback(failed("Too many large pages were arriving at once."), repeat=True, passing=True)
        case _:
            return Setback(failed("The answer was cut off, or badly compressed."), "failing", passing=True)


def destination(first: str, asked: str, hops: int, response: Response, guard: Guard | None) -> str:
    """Where a redirect leads. `first` is the URL at which the redirects began."""
    try:
        location = response.headers["location"].encode("latin-1").decode(errors="replace")
        url = inputs.web_url("url", ada_url.join_url(asked, location))
        if guard:
            guard.check_url("url", url)
    except (KeyError, ValueError):
        raise BadRedirect(failed("The page redirects to no http or https address.")) from None
    except Invalid:
        raise BadRedirect(failed("The page redirects to an address that is not public.")) from None
    if url in (first, asked) or hops >= MAX_REDIRECTS:
        reason = f"The page redirects in a loop, or more than {MAX_REDIRECTS} times."
        raise BadRedirect(failed(reason), endless=True)
    # Any price there is another product's.
    if not first.endswith("/robots.txt") and _is_sent_home(first, url):
        raise BadRedirect(Finding(state="not_found", reason="The page redirects to the shop's home page."))
    return url


def moved_to(first: str, reached: str) -> int | None:
    """A digest of the page that redirects led to. None if only its host, language or tracking differs."""
    try:
        ours, theirs = (
            _SITE.sub("", urls.canonical("url", url.partition("#")[0]).lower()) for url in (first, reached)
        )
    except ValueError:
        return zlib.crc32(reached.encode())
    return None if ours == theirs else zlib.crc32(theirs.encode())


def conditions(memo: Memo | None, key: int, oldest: int) -> list[str]:
    """The headers of a conditional request. Some shops' validators are wrong, so none is trusted for ever."""
    if not memo or memo.key != key or memo.made_at < oldest:
        return []
    pairs = (("If-None-Match", memo.etag), ("If-Modified-Since", memo.modified))
    return [f"{name}: {value}" for name, value in pairs if value]


def memo_of(response: Response, key: int, now: int) -> Memo | None:
    etag, modified = (
        value if (value := response.headers.get(name)) and _VALIDATOR.fullmatch(value) else None
        for name in ("etag", "last-modified")
    )
    return Memo(key, now, etag, modified) if etag or modified else None


def _is_sent_home(first: str, url: str) -> bool:
    def shop(address: str) -> str:
        return address.split("/")[2].removeprefix("www.")

    return shop(first) == shop(url) and bool(_HOME_PAGE.fullmatch(url)) and not _HOME_PAGE.fullmatch(first)
