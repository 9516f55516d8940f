"""Runs a statement on whichever kind of connection an application has, importing none of their libraries."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from tidings.client.errors import BadArgument

_MARKS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":{}", "numeric_dollar": "${}"}
_DRIVERS = {
    "sqlite3": ("sqlite", "qmark"),
    "psycopg": ("postgresql", "format"),
    "psycopg2": ("postgresql", "format"),
}


class Borrowed(NamedTuple):
    """A connection whose transaction stays its owner's: nothing here commits."""

    dialect: str
    paramstyle: str
    run: Callable[[str, tuple[object, ...]], object]

    def execute(self, sql: str, values: Sequence[object] = ()) -> None:
        """`sql` has `{}` for each value."""
        marks = (_MARKS[self.paramstyle].format(place + 1) for place in range(len(values)))
        self.run(sql.format(*marks), tuple(values))


def borrow(connection: Any) -> Borrowed:
    if inspect.iscoroutinefunction(getattr(connection, "commit", None)):
        raise BadArgument(
            "The outbox needs a synchronous connection. With SQLAlchemy's asyncio, write "
            "`await session.run_sync(outbox.send, to=...)`."
        )
    if hasattr(connection, "get_bind"):  # SQLAlchemy's Session
        connection = connection.connection()
    if hasattr(connection, "exec_driver_sql"):  # SQLAlchemy's Connection
        return Borrowed(connection.dialect.name, connection.dialect.paramstyle, connection.exec_driver_sql)
    if hasattr(connection, "vendor"):  # Django
        return Borrowed(connection.vendor, "format", partial(_on_a_cursor, connection))
    for kind in type(connection).__mro__:
        if (driver := _DRIVERS.get(kind.__module__.partition(".")[0])) and hasattr(connection, "cursor"):
            return Borrowed(*driver, partial(_on_a_cursor, connection))
    raise BadArgument(
        f"The outbox cannot write through a {type(connection).__name__}. Pass the connection of your "
        "transaction: from sqlite3, psycopg or Django, or SQLAlchemy's Connection or Session."
    )


def _on_a_cursor(connection: Any, sql: str, values: tuple[object, ...]) -> None:
    with closing(connection.cursor()) as cursor:
        cursor.execute(sql, values)
