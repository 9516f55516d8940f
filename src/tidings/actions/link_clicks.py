"""Counts clicks off the path of a redirect: in memory for a second, then in the log, then in the totals."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tidings import clock
from tidings.errors import Unavailable
from tidings.links import click_store, visitors
from tidings.links.click_store import SHARD_SHIFT, SHARDS, Source
from tidings.pipeline import receipts
from tidings.pipeline.core import Core
from tidings.providers.contract import Receipt

log = logging.getLogger(__name__)

FLUSH_SECONDS = 1
OTHER_REFERRERS = "(other)"

# The longer that clicks wait in the log, the more of them share a row's update.
_RIPE = 15 * clock.SECOND
# A visitor chooses their referrer, and must not be able to fill the disk with it.
_REFERRERS_A_DAY = 10_000
# What is held while the database is down.
_MOST_CLICKS, _MOST_SOURCES, _MOST_OPENS = 2_000_000, 50_000, 200_000
_SOURCES_A_WRITE, _OPENS_A_WRITE = 2000, 200


class Clicks:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._pending: defaultdict[Source, list[int]] = defaultdict(list)
        # The notification, channel and user of each delivery whose link a person followed.
        self._opened: set[tuple[int, int, int]] = set()
        self._referrers: set[str] = set()
        self._referrers_day = 0
        self._flushing = asyncio.Lock()
        # For the metrics. It grows as clicks are stored, which costs a redirect nothing.
        self.stored = 0

    def count(self, link: int, now: int, device: int, referrer: bytes | None) -> None:
        day = now // clock.DAY
        host = self._referrer(referrer, day) if referrer and device else ""
        self._pending[(link >> SHARD_SHIFT) % SHARDS, day, device, host].append(link)

    def mark_opened(self, notification: int, channel: int, user: int) -> None:
        if len(self._opened) < _MOST_OPENS:
            self._opened.add((notification, channel, user))

    async def flush(self) -> None:
        async with self._flushing:
            await self._append()
            await self._report_opens()

    async def roll_up(self) -> None:
        """Takes the shards that are ripe, and leaves two thirds of the time to others."""
        database = self._core.database
        while (oldest := await database.glance(click_store.oldest)) and clock.now() - oldest[1] > _RIPE:
            began = time.monotonic()
            await database.write_bulk(click_store.roll_up, oldest[0])
            await asyncio.sleep(2 * (time.monotonic() - began))

    async def settle(self, links: Iterable[int] | None) -> None:
        """Brings the totals of these links, or of all, up to date. A full disk leaves them as they are."""
        database = self._core.database
        shards = range(SHARDS) if links is None else set(map(click_store.shard_of, links))
        with suppress(Unavailable):
            await self.flush()
            for shard in await database.glance(click_store.waiting, shards):
                while await database.write_bulk(click_store.roll_up, shard):
                    pass

    def _referrer(self, header: bytes, day: int) -> str:
        if day != self._referrers_day:
            self._referrers, self._referrers_day = {""}, day
        if (host := visitors.referrer(header[: visitors.LONGEST_REFERRER])) not in self._referrers:
            if len(self._referrers) > _REFERRERS_A_DAY:
                return OTHER_REFERRERS
            self._referrers.add(host)
        return host

    async def _append(self) -> None:
        clicks, self._pending = list(self._pending.items()), defaultdict(list)
        for start in range(0, len(clicks), _SOURCES_A_WRITE):
            try:
                await self._core.database.write_bulk(
                    click_store.append, clicks[start : start + _SOURCES_A_WRITE]
                )
            except Unavailable:
                self._put_back(clicks[start:])
                raise
            self.stored += sum(len(links) for _, links in clicks[start : start + _SOURCES_A_WRITE])

    def _put_back(self, clicks: list[tuple[Source, list[int]]]) -> None:
        """Keeps as many as there is room for."""
        count, room, kept = sum(len(links) for _, links in clicks), _MOST_CLICKS, defaultdict(list)
        for source, links in clicks[:_MOST_SOURCES]:
            del links[room:]
            if links:
                kept[source] = links
                room -= len(links)
        if dropped := count - (_MOST_CLICKS - room):
            log.warning("dropping clicks that the database cannot take", extra={"clicks": dropped})
        for source, links in self._pending.items():
            kept[source] += links
        self._pending = kept

    async def _report_opens(self) -> None:
        core, opened = self._core, sorted(self._opened)
        for start in range(0, len(opened), _OPENS_A_WRITE):
            some = opened[start : start + _OPENS_A_WRITE]
            reports: list[tuple[int | None, Receipt]] = [
                (None, Receipt("opened", core.ids.make(*k))) for k in some
            ]
            await core.database.write_bulk(partial(receipts.apply, core), reports)
            self._opened.difference_update(some)
