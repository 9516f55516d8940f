"""Brings the tables up to date at start, with Alembic."""

from pathlib import Path

from tidings.errors import CannotStart
from tidings.storage.engines import Engine, Mode
from tidings.storage.transaction import Connection

_MIGRATIONS = Path(__file__).with_name("migrations")


def revisions() -> list[str]:
    """A migration's file is named for its revision, so a usual start need not import Alembic."""
    return sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


def upgrade(engine: Engine, connection: Connection) -> None:
    """Nodes that start together take turns, and all but the first find nothing to do."""
    known = revisions()
    if engine.has_table(connection, "alembic_version"):
        for (found,) in connection.execute("SELECT version_num FROM alembic_version").fetchall():
            if found == known[-1]:
                return
            if found not in known:
                raise CannotStart(
                    f"The {engine.description} is at format {found}, from a newer release of Tidings "
                    f"or another program. This release reads up to {known[-1]}: upgrade it."
                )
    _run_alembic(engine)


def _run_alembic(engine: Engine) -> None:
    import sqlalchemy
    from alembic import command, config

    own = engine.connect(writer=False)
    source = sqlalchemy.create_engine(engine.sqlalchemy_url, creator=lambda: engine.for_migration(own))
    try:
        with source.begin() as connection:
            # Our connections commit each statement unless told; a crash must leave no half-made schema.
            engine.begin(own, Mode.IN_TURN)
            options = config.Config(attributes={"connection": connection})
            options.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(options, "head")
    except sqlalchemy.exc.DBAPIError as error:
        raise CannotStart(f"Cannot make the tables in the {engine.description}: {error.orig}") from None
    finally:
        source.dispose()
