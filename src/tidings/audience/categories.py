"""Categories of notification, and what users get of them until they choose."""

from collections.abc import Iterable

import msgspec

from tidings.storage.transaction import Tx, to_json

# The name under which the app's own defaults are kept.
APP_DEFAULTS = ""


class Category(msgspec.Struct, omit_defaults=True):
    label: str | None = None
    defaults: dict[str, bool] = {}
    required: bool = False


class Policy(msgspec.Struct, omit_defaults=True, frozen=True, gc=False):
    """What the app has set for one category on one channel."""

    category: str | None = None
    required: bool = False
    category_default: bool | None = None
    app_default: bool = True


class Policies:
    """Those of some (app, category), read once."""

    def __init__(self, tx: Tx, wanted: Iterable[tuple[int, str | None]]) -> None:
        names = {(app, name) for app, category in wanted for name in (APP_DEFAULTS, category or APP_DEFAULTS)}
        sql = """SELECT c.* FROM ROWS(:names, app INT, name TEXT) r CROSS JOIN categories c
            WHERE c.app_id = r.app AND c.name = r.name"""
        rows = tx.all(tuple[int, str, Category], sql, names=list(names)) if names else []
        self._found = {(app, name): settings for app, name, settings in rows}

    def __bool__(self) -> bool:
        """Whether the apps have set anything for these."""
        return bool(self._found)

    def of(self, app: int, category: str | None, channel: str) -> Policy:
        if not self._found:
            return Policy(category)
        general = self._found.get((app, APP_DEFAULTS)) or Category()
        own = (category and self._found.get((app, category))) or Category()
        return Policy(category, own.required, own.defaults.get(channel), general.defaults.get(channel, True))


def find(tx: Tx, app: int, name: str) -> Category | None:
    sql = "SELECT settings FROM categories WHERE app_id = :app AND name = :name"
    return tx.first(Category, sql, app=app, name=name)


def page(tx: Tx, app: int, after: str, limit: int) -> list[tuple[str, Category]]:
    sql = """SELECT name, settings FROM categories WHERE app_id = :app AND name > :after
        ORDER BY name LIMIT :limit"""
    return tx.all(tuple[str, Category], sql, app=app, after=after, limit=limit)


def save(tx: Tx, app: int, name: str, category: Category) -> None:
    tx.run(
        """INSERT INTO categories VALUES (:app, :name, :settings)
        ON CONFLICT (app_id, name) DO UPDATE SET settings = excluded.settings""",
        app=app,
        name=name,
        settings=to_json(category),
    )


def delete(tx: Tx, app: int, name: str) -> bool:
    return bool(tx.run("DELETE FROM categories WHERE app_id = :app AND name = :name", app=app, name=name))
