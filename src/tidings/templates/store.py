"""Versions of templates, the notifications that pin them, and each app's email layout."""

import time

from tidings.errors import NotFound
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx
from tidings.templates.definition import Definition


class Heading(Row):
    id: int
    app: int
    name: str
    created_at: int
    replaced_at: int | None


class Version(Heading):
    definition: Definition
    layout: str | None


def current_id(tx: Tx, app: int, name: str) -> int | None:
    sql = "SELECT id FROM template_versions WHERE app_id = :app AND name = :name AND replaced_at IS NULL"
    return tx.first(int, sql, app=app, name=name)


def by_id(tx: Tx, version: int) -> Version | None:
    return tx.first(Version, "SELECT * FROM template_versions WHERE id = :id", id=version)


def get(tx: Tx, app: int, name: str, version: int) -> Version:
    """The current one, if `version` is 0."""
    found = by_id(tx, version or current_id(tx, app, name) or 0)
    if found is None or (found.app, found.name) != (app, name):
        raise NotFound(
            f"The template {name!r} has no version {version}."
            if version
            else f"There is no template {name!r}."
        )
    return found


def page(tx: Tx, app: int, after: str, limit: int) -> list[Heading]:
    return tx.all(
        Heading,
        """SELECT id, app_id, name, created_at, replaced_at FROM template_versions
        WHERE app_id = :app AND name > :after AND replaced_at IS NULL
        ORDER BY name LIMIT :limit""",
        app=app,
        after=after,
        limit=limit,
    )


def history(tx: Tx, app: int, name: str, before: int, limit: int) -> list[Heading]:
    return tx.all(
        Heading,
        """SELECT id, app_id, name, created_at, replaced_at FROM template_versions
        WHERE app_id = :app AND name = :name AND id < :before
        ORDER BY id DESC LIMIT :limit""",
        app=app,
        name=name,
        before=before,
        limit=limit,
    )


def lock(tx: Tx) -> None:
    """Changes to templates and layouts go one at a time, so that no current version has an old layout."""
    tx.all(int, "SELECT value FROM counters WHERE name = 'template' FOR UPDATE")


def add(tx: Tx, app: int, name: str, definition: Definition, layout: str | None) -> Version:
    retire(tx, app, name)
    version = Version(_new_ids(tx, 1), app, name, tx.now, None, definition, layout)
    tx.run(
        "INSERT INTO template_versions VALUES (:id, :app, :name, :now, NULL, :definition, :layout)",
        id=version.id,
        app=app,
        name=name,
        now=tx.now,
        definition=definition,
        layout=layout,
    )
    return version


def retire(tx: Tx, app: int, name: str) -> bool:
    sql = """UPDATE template_versions SET replaced_at = :now
        WHERE app_id = :app AND name = :name AND replaced_at IS NULL"""
    return bool(tx.run(sql, app=app, name=name, now=tx.now))


def layout(tx: Tx, app: int) -> str | None:
    return tx.first(str, "SELECT html FROM layouts WHERE app_id = :app", app=app)


def set_layout(tx: Tx, app: int, html: str | None) -> None:
    tx.run("DELETE FROM layouts WHERE app_id = :app", app=app)
    if html is not None:
        tx.run("INSERT INTO layouts VALUES (:app, :html)", app=app, html=html)


def renew_layouts(tx: Tx, app: int, html: str) -> None:
    """Replaces each current version that has another layout."""
    sql = "SELECT id FROM template_versions WHERE app_id = :app AND replaced_at IS NULL AND layout <> :html"
    if not (outdated := tx.all(int, sql, app=app, html=html)):
        return
    tx.run_batch("UPDATE template_versions SET replaced_at = :now WHERE id IN :batch", outdated, now=tx.now)
    tx.run_batch(
        """INSERT INTO template_versions SELECT r.id, v.app_id, v.name, :now, NULL, v.definition, :html
        FROM ROWS(:batch, id INT, outdated INT) r JOIN template_versions v ON v.id = r.outdated""",
        list(enumerate(outdated, _new_ids(tx, len(outdated)))),
        now=tx.now,
        html=html,
    )


def _new_ids(tx: Tx, count: int) -> int:
    """The first of them. They rise with the clock, because a version may be compiled and cached by a
    transaction that then rolls back, and its number must not come to mean another.
    """
    return tx.take("template", count, at_least=time.time_ns() // 1000)


def pin(tx: Tx, pins: list[tuple[int, int]]) -> None:
    """Takes (notification, version)."""
    tx.run_batch(
        """INSERT INTO template_pins SELECT * FROM ROWS(:batch, notification INT, version INT) r
        WHERE true ON CONFLICT DO NOTHING""",
        pins,
    )


def unpin(tx: Tx, notification_ids: list[int]) -> None:
    tx.run_batch("DELETE FROM template_pins WHERE notification_id IN :batch", notification_ids)


def forget_unused(tx: Tx, before: int, limit: int) -> int:
    """Deletes unpinned versions that were replaced before then.

    A send may still be accepted with a version for as long as caches last, so leave at least a minute.
    """
    unused = tx.all(
        int,
        """SELECT v.id FROM template_versions v WHERE v.replaced_at IS NOT NULL AND v.replaced_at < :before
        AND (SELECT p.version FROM template_pins p WHERE p.version = v.id LIMIT 1) IS NULL LIMIT :limit""",
        before=before,
        limit=limit,
    )
    return tx.run_batch("DELETE FROM template_versions WHERE id IN :batch", unused)
