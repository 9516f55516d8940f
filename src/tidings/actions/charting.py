"""Throughput, latency, backlog and failures over time. Each process adds its own counts to the database."""

from collections import Counter
from datetime import datetime

from msgspec import Struct

from tidings import clock, telemetry
from tidings.deliveries import activity, notifications
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

SAMPLE_SECONDS = 5

_TEMPORARY = ("retry", "throttled", "unreachable", "misconfigured")
_PERMANENT = ("rejected", "suspect", "gone")


class Figures(Struct):
    """Of a stretch of time. The latencies are in seconds, and the backlog is the greatest that was seen."""

    accepted: int
    dispatched: int
    inbox_items: int
    temporary_failures: int
    permanent_failures: int
    median: float | None
    p95: float | None
    backlog: int


class History(Struct):
    times: list[datetime]
    slots: list[Figures]
    # Of all the slots together, but with the backlog as it is now.
    whole: Figures


async def sample(core: Core) -> None:
    """It writes nothing while nothing is sent and nothing waits."""
    waiting = await core.database.glance(_backlogs) if core.settings.has_role("worker") else {}
    figures, now = core.metrics.take_uncharted(), clock.now()
    figures.update({(now, app, activity.BACKLOG): pending for app, pending in waiting.items()})
    if figures:
        await core.database.write(activity.add, figures)


def history(tx: Tx, app: int, width: int) -> History:
    slots, waiting = activity.recent(tx, app, width), _backlogs(tx).get(app, 0)
    whole = sum(slots.values(), Counter[str]())
    whole[activity.BACKLOG] = waiting
    slots[max(slots)] |= Counter({activity.BACKLOG: waiting})
    return History([*map(clock.to_datetime, slots)], [*map(_figures, slots.values())], _figures(whole))


def _backlogs(tx: Tx) -> dict[int, int]:
    by_app: Counter[int] = Counter()
    for (app, _, _), pending in notifications.backlogs(tx).items():
        by_app[app] += pending
    return by_app


def _figures(counts: Counter[str]) -> Figures:
    return Figures(
        accepted=counts["notifications"],
        dispatched=counts["accepted"],
        inbox_items=counts["inbox"],
        temporary_failures=sum(counts[outcome] for outcome in _TEMPORARY),
        permanent_failures=sum(counts[outcome] for outcome in _PERMANENT),
        median=telemetry.latency_quantile(counts, 0.5),
        p95=telemetry.latency_quantile(counts, 0.95),
        backlog=counts[activity.BACKLOG],
    )
