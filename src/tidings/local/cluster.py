"""The doctor's look at Valkey, and at whether the settings fit the kind of server that is running."""

import asyncio
from collections.abc import Iterator

from tidings.errors import CannotStart
from tidings.local.findings import Finding
from tidings.local.stored import Stored
from tidings.settings import Settings


def findings(chosen: Settings, database: Stored) -> Iterator[Finding]:
    if chosen.valkey_url:
        yield asyncio.run(_valkey(chosen))
        if database.in_use and not database.in_cluster:
            detail = "A server without `valkey_url` is using the database, so no node can join."
            yield Finding("problem", "cluster", detail, "Stop it first.")
    elif database.in_cluster:
        detail = "A cluster is using the database, and these settings have no `valkey_url`."
        yield Finding("problem", "cluster", detail, "Set TIDINGS_VALKEY_URL to join it.")


async def _valkey(chosen: Settings) -> Finding:
    from tidings.live.valkey import Valkey  # Slow to import, and most installs have none.

    try:
        valkey = Valkey(chosen, "doctor")
        await valkey.open()
    except CannotStart as error:
        return Finding("problem", "valkey", error.detail, "Check `valkey_url`, and that Valkey runs.")
    await valkey.close()
    return Finding("ok", "valkey", f"It answers at {valkey.address}, and allows scripts and messages.")
