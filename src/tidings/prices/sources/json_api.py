"""Any JSON API, as a `[crawler.apis.NAME]` section describes it."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

from tidings import inputs
from tidings.net.getter import Get, Response
from tidings.prices.sources.contract import MAX_BYTES, Report, Source
from tidings.prices.sources.parsers import Parsers
from tidings.prices.sources.parsing import JsonJob
from tidings.settings.crawler import PLACEHOLDER, JsonApi


class JsonApiSource(Source):
    def __init__(self, name: str, api: JsonApi, parsers: Parsers) -> None:
        self._name = name
        self._api = api
        self._parsers = parsers
        self._pattern = _compile(api.match)
        self._headers = [f"{n}: {text}" for n, text in ({"Accept": "application/json"} | api.headers).items()]
        self.trusted = api.has_fixed_host

    def group(self, url: str) -> str | None:
        return None if self._address(url) is None else ""

    def request(self, urls: Sequence[str]) -> Get:
        return Get(self._address(urls[0]) or "", self._headers, MAX_BYTES)

    async def read(self, urls: Sequence[str], asked: str, response: Response, related: int) -> Report:
        if response.status >= 300:
            return Report([])
        job = JsonJob(response.body, urls[0], self._name, self._api, self._parts(urls[0]) or {}, related)
        return Report([await self._parsers.parse(job)])

    def _parts(self, url: str) -> dict[str, str] | None:
        found = self._pattern.fullmatch(url)
        return found and {"url": url} | {name: unquote(text) for name, text in found.groupdict().items()}

    def _address(self, url: str) -> str | None:
        parts = self._parts(url)
        # Quoted, a user's text cannot leave its place in the operator's URL, except as one of these.
        if parts is None or {".", ".."} & set(parts.values()):
            return None
        try:
            return inputs.web_url(
                "url", PLACEHOLDER.sub(lambda m: quote(parts[m[1]], safe=":"), self._api.url)
            )
        except ValueError:
            return None


def _compile(match: str) -> re.Pattern[str]:
    """`{name}` is one segment or value, and `*` is anything, though it cannot reach out of the host."""
    scheme, _, rest = match.partition("://")
    host, slash, path = rest.partition("/")

    def translate(text: str, anything: str) -> str:
        escaped = re.escape(text).replace(r"\*", anything)
        return re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/?#&]+)", escaped)

    return re.compile(f"{scheme}://{translate(host, '[^/?#]*')}{slash}{translate(path, '.*')}")
