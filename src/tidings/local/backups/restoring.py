"""`tidings db restore`."""

import tempfile
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from msgspec import Struct

from tidings import clock
from tidings.apps import store as apps
from tidings.deliveries import partitions
from tidings.errors import Conflict, TidingsError
from tidings.local.backups import aftermath, archive, databases, salvage, secret_files, transfer
from tidings.queue import controls
from tidings.server import data_folder
from tidings.settings import Settings
from tidings.storage import migrate
from tidings.storage.tables import Layout


class Brake(Struct):
    app: str
    task: str | None
    provider: str | None


class Restored(Struct):
    database: str
    taken_at: datetime
    rows: int
    paused_apps: list[str]
    # Those that were on when the backup was taken. Resuming an app lifts them too.
    earlier_brakes: list[Brake]
    # None unless it replaced a later state of the same install, and could read that.
    salvaged: salvage.Salvaged | None
    signed_out: int | None


@databases.explaining()
def restore(
    chosen: Settings, path: Path, report: transfer.Report, *, replace: bool, exact: bool, sign_out: bool
) -> Restored:
    with archive.checked(path, report) as (reader, manifest):
        if clock.now() <= manifest.taken_at:
            raise Conflict(
                f"This machine's clock is behind the backup's time, "
                f"{clock.to_datetime(manifest.taken_at):%Y-%m-%d %H:%M:%S} UTC. Set it right, or wait."
            )
        secrets = secret_files.to_write(
            chosen, manifest.secret_proof, manifest.secret, manifest.api_key, replace=replace
        )
        folder = data_folder.prepare(chosen)
        with closing(databases.Target(chosen)) as target, tempfile.TemporaryFile(dir=folder) as spool:
            if not (target.is_empty() or replace):
                raise Conflict(f"The {target.description} is not empty. To overwrite it, add --replace.")
            set_aside = None if exact or target.is_empty() else _set_aside(chosen, manifest, spool)

            with target.rebuilding() as rebuild:
                engine, tx, tables, upgrade_to = rebuild
                upgrade_to(manifest.format)
                loaded = transfer.fill(tx, engine, tables, reader, manifest.layout, manifest.rows, report)
                if loaded != manifest.tallies:
                    raise Conflict(f"{path} changed while it was being read. Nothing was restored.")
                upgrade_to("head")
                partitions.delete_leftovers(tx)
                names = {app.id: app.name for app in apps.list_apps(tx)}
                restored = Restored(
                    database=target.description,
                    taken_at=clock.to_datetime(manifest.taken_at),
                    rows=manifest.rows,
                    paused_apps=list(names.values()),
                    earlier_brakes=[
                        Brake(names[app], task or None, provider or None)
                        for app, task, provider in sorted(controls.load_brakes(tx))
                    ],
                    salvaged=salvage.bring_back(rebuild, spool, set_aside) if set_aside else None,
                    signed_out=aftermath.end_tokens(tx) if sign_out else None,
                )
                aftermath.begin_anew(tx, manifest.install, manifest.taken_at, clock.now())
            secret_files.write(secrets)
    return restored


def _set_aside(chosen: Settings, manifest: archive.Manifest, spool: IO[bytes]) -> Layout | None:
    """A database that is being replaced may well be unreadable, and then nothing of it is kept."""
    with suppress(TidingsError), databases.explaining(), databases.snapshot(chosen) as old:
        is_later = aftermath.goes_on_from(old.facts, manifest.install, manifest.taken_at)
        if is_later and old.format == migrate.revisions()[-1]:
            return salvage.set_aside(old, spool)
    return None
