"""A transaction in which migrations run, with whatever else must stand or fall with them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tidings.errors import CannotStart
from tidings.storage.engines import Engine, Mode
from tidings.storage.transaction import Connection

MIGRATIONS = Path(__file__).with_name("migrations")


@contextmanager
def migrating(engine: Engine) -> Iterator[tuple[Connection, Callable[[str], None]]]:
    """Gives the connection, and a function that takes the tables to a revision or to "head"."""
    import sqlalchemy
    from alembic import command, config

    own = engine.connect(writer=False)
    source = sqlalchemy.create_engine(engine.sqlalchemy_url, creator=lambda: engine.for_migration(own))
    try:
        with source.begin() as connection:
            # Our connections commit each statement unless told; a crash must leave no half-made schema.
            engine.begin(own, Mode.IN_TURN)
            options = config.Config(attributes={"connection": connection})
            options.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            yield own, lambda revision: command.upgrade(options, revision)
    except sqlalchemy.exc.DBAPIError as error:
        raise CannotStart(f"Cannot make the tables in the {engine.description}: {error.orig}") from None
    finally:
        source.dispose()
