"""Reads redirects from a replica. The primary answers for whatever that lacks, or may have outdated."""

import asyncio
import time
from collections.abc import Sequence

from tidings.errors import Unavailable
from tidings.links import store
from tidings.links.store import Key, Target
from tidings.live.pubsub import PubSub
from tidings.storage.cache import Cache
from tidings.storage.database import Database

# Seconds that visits wait for either database, since the other may have their answer.
_PATIENCE = 1.0
# Seconds by when a healthy replica has long caught up.
_CAUGHT_UP = 30


class PartlyFound(Exception):
    """The primary is out of reach, so nothing is known of the other keys."""

    def __init__(self, found: list[Target]) -> None:
        self.found = found


class _Source:
    """One that has fallen silent is asked nothing more until that lookup has ended."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest: asyncio.Task[list[Target] | None] | None = None

    async def look_up(self, keys: set[Key]) -> list[Target] | None:
        """None if it does not answer."""
        if not keys:
            return []
        if self._latest and not self._latest.done():
            return None
        self._latest = reading = asyncio.create_task(self._read(keys))
        await asyncio.wait([reading], timeout=_PATIENCE)
        return reading.result() if reading.done() else None

    async def _read(self, keys: set[Key]) -> list[Target] | None:
        try:
            return await self._database.read(store.look_up, keys)
        except Unavailable:
            return None


class Replica:
    def __init__(self, replica: Database, primary: Database, pubsub: PubSub) -> None:
        self._replica, self._primary = _Source(replica), _Source(primary)
        # The cache forgets them after as long as `_CAUGHT_UP`.
        self._changed: Cache[Key, bool] = Cache(100_000)
        self._doubted_until = 0.0
        pubsub.listen(store.CHANGED, self._note_changes)
        pubsub.on_gap.append(self._doubt)

    async def look_up(self, keys: set[Key]) -> list[Target]:
        if time.monotonic() < self._doubted_until and (sure := await self._primary.look_up(keys)) is not None:
            return sure
        found = await self._replica.look_up(keys.difference(self._changed.get_many(keys))) or []
        rest = await self._primary.look_up(keys.difference(target.key for target in found))
        if rest is None:
            raise PartlyFound(found)
        return found + rest

    def _note_changes(self, keys: Sequence[Key]) -> None:
        for key in keys:
            self._changed.put(key, True)

    def _doubt(self) -> None:
        """News was missed, so any link may have changed."""
        self._doubted_until = time.monotonic() + _CAUGHT_UP
