"""Brings the tables up to date at start, with Alembic."""

from tidings.errors import CannotStart
from tidings.storage.engines import Engine
from tidings.storage.migrating import MIGRATIONS, migrating
from tidings.storage.transaction import Connection


def revisions() -> list[str]:
    """A migration's file is named for its revision, so a usual start need not import Alembic."""
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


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
    with migrating(engine) as (_, upgrade_to):
        upgrade_to("head")
