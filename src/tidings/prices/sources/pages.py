"""A product's own page."""

import re
from collections.abc import Sequence

from tidings.errors import CannotStart, Invalid
from tidings.net.getter import Get, Response
from tidings.prices.sources.contract import MAX_BYTES, Report, Source, host_of
from tidings.prices.sources.parsers import Parsers
from tidings.prices.sources.parsing import PageJob
from tidings.settings.crawler import Crawler

_HTML = frozenset(("text/html", "application/xhtml+xml", ""))
_HEADERS = ("Accept: text/html, application/xhtml+xml",)
_CHARSET = re.compile(r"charset=\"?([\w.:-]{1,40})", re.IGNORECASE | re.ASCII)


class PageSource(Source):
    def __init__(self, settings: Crawler, parsers: Parsers) -> None:
        self._settings = settings
        self._parsers = parsers
        for name, host in settings.hosts.items():
            if host.selector:
                _try_selector(name, host.selector)

    def group(self, url: str) -> str:
        return ""

    def request(self, urls: Sequence[str]) -> Get:
        return page_request(urls[0])

    async def read(self, urls: Sequence[str], asked: str, response: Response, related: int) -> Report:
        selector = self._settings.selector_of(host_of(asked)) or self._settings.selector_of(host_of(urls[0]))
        job = PageJob(response.body, with_variant(asked, urls[0]), selector, charset_of(response), related)
        finding = await self._parsers.parse(job)
        # An error page shows no price, but it may be a bot check.
        return Report([finding] if response.status < 300 or finding.state == "blocked" else [])


def page_request(url: str) -> Get:
    return Get(url, _HEADERS, MAX_BYTES, _HTML)


def charset_of(response: Response) -> str | None:
    found = _CHARSET.search(response.headers.get("content-type", ""))
    return found[1] if found else None


def _try_selector(host: str, selector: str) -> None:
    try:
        PageJob(b"<p>", f"http://{host}/", selector, None, 0).run()
    except Invalid as error:
        raise CannotStart(f'Bad setting in `[crawler.hosts."{host}"]`: {error.detail}') from None


def with_variant(reached: str, watched: str) -> str:
    """A redirect may drop the query or fragment that names the variant, which is still the one watched."""
    if reached == watched:
        return reached
    watched, _, fragment = watched.partition("#")
    reached, _, new_fragment = reached.partition("#")
    if "?" in watched and "?" not in reached:
        reached += watched[watched.index("?") :]
    return f"{reached}#{new_fragment or fragment}".removesuffix("#")
