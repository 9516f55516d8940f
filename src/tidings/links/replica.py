"""Reads redirects from a replica. The primary answers for whatever that lacks, or may have outdated."""

import time
from collections.abc import Sequence

from tidings.errors import Unavailable
from tidings.links import store
from tidings.links.store import Key, Target
from tidings.live.pubsub import PubSub
from tidings.storage.cache import Cache
from tidings.storage.database import Database

# Seconds for which a replica that has failed is left alone.
_REST = 5


class PartlyFound(Exception):
    """The primary is out of reach, so nothing is known of the other keys."""

    def __init__(self, found: list[Target]) -> None:
        self.found = found


class Replica:
    def __init__(self, replica: Database, primary: Database, pubsub: PubSub) -> None:
        self._replica = replica
        self._primary = primary
        self._resting_until = 0.0
        # The cache forgets them after 30 s, by when a healthy replica has long caught up.
        self._changed: Cache[Key, bool] = Cache(100_000)
        pubsub.listen(store.CHANGED, self._note_changes)

    async def look_up(self, keys: set[Key]) -> list[Target]:
        found: list[Target] = []
        if time.monotonic() >= self._resting_until:
            try:
                found = await self._replica.read(store.look_up, keys.difference(self._changed.get_many(keys)))
            except Unavailable:
                self._resting_until = time.monotonic() + _REST
        if missing := keys.difference(target.key for target in found):
            try:
                found += await self._primary.read(store.look_up, missing)
            except Unavailable as outage:
                raise PartlyFound(found) from outage
        return found

    def _note_changes(self, keys: Sequence[Key]) -> None:
        for key in keys:
            self._changed.put(key, True)
