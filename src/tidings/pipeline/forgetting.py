"""The pipeline's part of erasing a user."""

from tidings.audience import preferences
from tidings.deliveries import collapses
from tidings.deliveries.status import Result
from tidings.limits import windows
from tidings.pipeline import parking
from tidings.pipeline.core import Core
from tidings.pipeline.ledger import Ledger
from tidings.pipeline.record import Settlement, settle
from tidings.queue import waiting
from tidings.storage.transaction import Tx


def forget(tx: Tx, core: Core, user: int) -> None:
    """Call it before their deliveries are erased, so that those which waited go too."""
    ledger = Ledger(tx, core)
    taken = parking.take_out(ledger, waiting.of_users(tx, [user]))
    settle(ledger, [Settlement(job, targets, Result.suppressed, "erased") for job, targets in taken])
    ledger.commit()
    windows.erase(tx, [user])
    collapses.erase(tx, user)
    preferences.erase(tx, user)
