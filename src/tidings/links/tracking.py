"""Gives each recipient of a notification short links of their own."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from html import escape
from typing import NamedTuple

from tidings.deliveries.models import Text
from tidings.links import scanning, targets, tracked
from tidings.links.tokens import Tokens
from tidings.settings import Settings
from tidings.signing import Signer
from tidings.storage.transaction import Tx


class _Cut(NamedTuple):
    """A text around its URLs. There is one more of `between` than of `urls`."""

    between: list[str]
    urls: list[str]

    def joined(self, base: str, paths: dict[str, str]) -> str:
        pieces = [self.between[0]]
        for url, following in zip(self.urls, self.between[1:], strict=True):
            pieces += base, "/", paths[url], following
        return "".join(pieces)


class _Scanned(NamedTuple):
    """A part is None if it has nothing to replace."""

    body: _Cut | None
    html: _Cut | None
    url: _Cut | None
    urls: list[str]


class Tracker:
    def __init__(self, settings: Settings, signer: Signer) -> None:
        # None if the operator has given no address, and then nothing is rewritten.
        self.base_url = targets.base_url(settings)
        self._tokens = Tokens(signer)
        self._own = tuple(
            _without_scheme(url) + "/" for url in (settings.public_url, settings.links.base_url) if url
        )
        self._blocked = frozenset(settings.links.blocked_hosts)

    def rewrite(
        self, tx: Tx, app: int, notification: int, channel: int, texts: list[tuple[int, Text]]
    ) -> list[Text]:
        """`texts` has each recipient's number and words. A repeat gives the same links."""
        if (base := self.base_url) is None:
            return [text for _, text in texts]
        scans: dict[Text, _Scanned] = {}
        holders: dict[str, int | None] = {}
        target = lru_cache(maxsize=None)(self._target)
        for user, text in texts:
            if text not in scans:
                scans[text] = _scan(text, target)
            for url in scans[text].urls:
                holders[url] = user if user > 0 and holders.get(url, user) == user else None
        if not holders:
            return [text for _, text in texts]

        ids, make, base_in_html = (
            tracked.number(tx, app, notification, holders),
            self._tokens.make,
            escape(base),
        )
        rewritten = []
        for user, text in texts:
            scan = scans[text]
            paths = {url: make(ids[url], channel, user) for url in scan.urls}
            rewritten.append(
                Text(
                    title=text.title,
                    body=scan.body.joined(base, paths) if scan.body else text.body,
                    html=scan.html.joined(base_in_html, paths) if scan.html else text.html,
                    url=scan.url.joined(base, paths) if scan.url else text.url,
                )
            )
        return rewritten

    def _target(self, text: str) -> str | None:
        """None for what stays as it is."""
        try:
            url = targets.normalise(text)
        except ValueError:
            return None
        is_own = (_without_scheme(url) + "/").startswith(self._own)
        stays = is_own or scanning.WAY_OUT.search(url) or targets.is_blocked(url, self._blocked)
        return None if stays else url


def _scan(text: Text, target: Callable[[str], str | None]) -> _Scanned:
    def cut(part: str | None, find: Callable[[str], Iterator[scanning.Found]]) -> _Cut | None:
        if not part:
            return None
        between, urls, position = [], [], 0
        for found in find(part):
            if url := target(found.url):
                between.append(part[position : found.start])
                urls.append(url)
                position = found.end
        return _Cut([*between, part[position:]], urls) if urls else None

    parts = cut(text.body, scanning.in_prose), cut(text.html, scanning.in_html), cut(text.url, scanning.whole)
    return _Scanned(*parts, list(dict.fromkeys(url for part in parts if part for url in part.urls)))


def _without_scheme(url: str) -> str:
    return url.partition("://")[2]
