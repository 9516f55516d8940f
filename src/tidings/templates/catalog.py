"""Finds templates by name or version, compiled and cached, and makes every change to them."""

import threading

from tidings.errors import NotFound
from tidings.live.pubsub import PubSub, Subject
from tidings.storage.cache import Cache
from tidings.storage.database import Database
from tidings.storage.transaction import Tx
from tidings.templates import markup, store
from tidings.templates.definition import Definition
from tidings.templates.store import Version
from tidings.templates.template import Template

# The app whose templates changed.
_CHANGED: Subject[int] = Subject("templates", int)
_COMPILED_BYTES = 32 << 20


def layout_of(tx: Tx, app: int) -> str:
    return store.layout(tx, app) or markup.DEFAULT_LAYOUT


class Catalog:
    def __init__(self, database: Database, pubsub: PubSub) -> None:
        self._database = database
        self._pubsub = pubsub
        # 0 where there is none.
        self._current: Cache[tuple[int, str], int] = Cache(10_000)
        # A version never changes, so these leave only to make room, oldest first.
        self._compiled: dict[int, Template] = {}
        self._room = _COMPILED_BYTES
        self._lock = threading.Lock()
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
        self._keep(template)
        return template

    def _keep(self, template: Template) -> None:
        with self._lock:
            if self._compiled.setdefault(template.version, template) is template:
                self._room -= template.size
            while self._room < 0 and len(self._compiled) > 1:
                self._room += self._compiled.pop(next(iter(self._compiled))).size

    def save(self, tx: Tx, app: int, name: str, definition: Definition) -> Version:
        """Makes no new version of what is current already."""
        store.lock(tx)
        layout = layout_of(tx, app) if definition.layout else None
        current = store.by_id(tx, store.current_id(tx, app, name) or 0)
        if current and (current.definition, current.layout) == (definition, layout):
            return current
        self._announce(tx, app)
        return store.add(tx, app, name, definition, layout)

    def delete(self, tx: Tx, app: int, name: str) -> None:
        store.lock(tx)
        if not store.retire(tx, app, name):
            raise NotFound(f"There is no template {name!r}.")
        self._announce(tx, app)

    def set_layout(self, tx: Tx, app: int, html: str | None) -> None:
        """Gives a new version to each template that takes the layout. None restores the default."""
        store.lock(tx)
        store.set_layout(tx, app, html)
        store.renew_layouts(tx, app, layout_of(tx, app))
        self._announce(tx, app)

    def _announce(self, tx: Tx, app: int) -> None:
        tx.after_commit(self._pubsub.publish, _CHANGED, app)
