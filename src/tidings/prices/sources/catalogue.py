"""Which source serves a product."""

from tidings.prices.sources.contract import Source
from tidings.prices.sources.json_api import JsonApiSource
from tidings.prices.sources.keepa import KeepaSource
from tidings.prices.sources.pages import PageSource
from tidings.prices.sources.parsers import Parsers
from tidings.settings.crawler import Crawler


class Sources:
    def __init__(self, settings: Crawler) -> None:
        self.parsers = Parsers(settings.parsers)
        self._pages = PageSource(settings, self.parsers)
        self._others: list[Source] = [
            JsonApiSource(name, api, self.parsers) for name, api in settings.apis.items()
        ]
        if settings.keepa:
            self._others.append(KeepaSource(settings.keepa))

    def serving(self, url: str) -> Source:
        """The first API that matches, then Keepa, and otherwise the product's own page."""
        for source in self._others:
            if source.group(url) is not None:
                return source
        return self._pages
