"""Finds templates by name or version, compiled and cached, and makes every change to them."""

from tidings.errors import NotFound
from tidings.live.pubsub import PubSub, Subject
from tidings.storage.cache import Cache
from tidings.storage.database import Database
from tidings.storage.transaction import Tx
from tidings.templates import store
from tidings.templates.template import Template

# The app whose templates changed.
_CHANGED: Subject[int] = Subject("templates", int)
_CACHED_BYTES = 16 << 20


class Catalog:
    def __init__(self, database: Database, pubsub: PubSub) -> None:
        self._database = database
        self._pubsub = pubsub
        self._current: Cache[tuple[int, str], int] = Cache(10_000)
        self._compiled: Cache[int, Template] = Cache(_CACHED_BYTES)
        pubsub.listen(_CHANGED, lambda _: self._current.clear())
        pubsub.on_gap.append(self._current.clear)

    async def current(self, app: int, name: str) -> Template | None:
        async def look_up() -> int:
            return await self._database.glance(store.current_id, app, name) or 0

        version = await self._current.through((app, name), look_up)
        if not version:
            return None
        return self._compiled.get(version) or await self._database.read(self.load, version)

    def find(self, tx: Tx, app: int, name: str) -> Template | None:
        version = store.current_id(tx, app, name)
        return None if version is None else self.load(tx, version)

    def load(self, tx: Tx, version: int) -> Template:
        if template := self._compiled.get(version):
            return template
        stored = store.by_id(tx, version)
        if stored is None:
            raise NotFound(f"There is no template version {version}.")
        template = Template(stored.name, stored.definition, stored.layout, stored.id)
        self._compiled.put(version, template, template.size)
        return template
