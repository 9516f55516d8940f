"""Figures for the charts, by app and slot of time. Each is kept at a few widths of slot."""

from collections import Counter
from collections.abc import Mapping

from tidings import clock, telemetry
from tidings.storage.transaction import Tx

# For each width of slot, how many are kept: 15 minutes, 3 hours, a day and a week.
SLOTS = {telemetry.SLOT: 90, 120 * clock.SECOND: 90, 900 * clock.SECOND: 96, 7200 * clock.SECOND: 84}
# A slot holds the greatest value of this, and the sum of any other.
BACKLOG = "backlog"


def add(tx: Tx, figures: Mapping[tuple[int, int, str], int]) -> None:
    """Takes them by (time, app, name)."""
    rows: Counter[tuple[int, int, int, str]] = Counter()
    for width, kept in SLOTS.items():
        sql = "DELETE FROM activity WHERE width = :width AND slot < :first"
        tx.run(sql, width=width, first=tx.now // width - kept)
        for (moment, app, name), value in figures.items():
            rows[width, moment // width, app, name] += value
    tx.run_batch(
        """INSERT INTO activity SELECT * FROM ROWS(:batch, width INT, slot INT, app INT, name TEXT, n INT) r
        WHERE true ON CONFLICT (width, slot, app_id, name) DO UPDATE SET value = CASE
            WHEN excluded.name = :gauge THEN GREATEST(activity.value, excluded.value)
            ELSE activity.value + excluded.value END""",
        [(*key, value) for key, value in rows.items()],
        gauge=BACKLOG,
    )


def recent(tx: Tx, app: int, width: int) -> dict[int, Counter[str]]:
    """Every slot up to the present one, by its start."""
    last = tx.now // width
    slots = range(last - SLOTS[width] + 1, last + 1)
    found: dict[int, Counter[str]] = {slot * width: Counter() for slot in slots}
    sql = "SELECT slot, name, value FROM activity WHERE width = :width AND slot IN :slots AND app_id = :app"
    for slot, name, value in tx.all(tuple[int, str, int], sql, width=width, slots=list(slots), app=app):
        found[slot * width][name] = value
    return found
