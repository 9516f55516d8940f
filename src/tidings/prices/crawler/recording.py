"""Stores outcomes. A product's observation and its next check commit together."""

from collections import defaultdict

import msgspec

from tidings.pipeline.core import Core
from tidings.prices import observations
from tidings.prices.crawler import crawls, discovery, hosts, reading_once, robots
from tidings.prices.crawler.crawls import Done, Move, Visit
from tidings.prices.observations import Observation
from tidings.prices.sources.contract import Finding
from tidings.storage.transaction import Tx


class Checked(msgspec.Struct, gc=False):
    visit: Visit
    # None if the page has not changed.
    finding: Finding | None
    at: int
    next: Done
    moved_to: int | None = None


class RobotsRead(msgspec.Struct, gc=False):
    visit: Visit
    file: robots.File


Outcome = Checked | RobotsRead | Move


def record(tx: Tx, core: Core, outcomes: list[Outcome]) -> None:
    """Locks products, then crawls, then hosts, as those who change watches do."""
    checks = [each for each in outcomes if isinstance(each, Checked) and not each.visit.errand]
    reads = [each for each in outcomes if isinstance(each, Checked) and each.visit.errand]
    files = [each for each in outcomes if isinstance(each, RobotsRead)]
    moves = [each for each in outcomes if isinstance(each, Move)]

    again = observations.record(tx, core, [_observation(check) for check in checks]) if checks else []
    crawls.finish(tx, [check.next for check in checks])
    crawls.hurry(tx, again, 0)
    crawls.move(tx, moves)
    crawls.remove(tx, [*(read.visit.id for read in reads), *(file.visit.id for file in files)])
    reading_once.leave(tx, core, [(read.visit.id, read.finding) for read in reads])
    discovery.follow(
        tx, core, [(c.visit, c.finding.related) for c in checks if c.finding and c.finding.related]
    )
    robots.save(tx, core, [each.file for each in files])

    due: dict[str, list[int]] = defaultdict(list)
    for check in checks:
        if check.next.host != check.visit.host:
            due[check.next.host].append(check.next.due_at)
    for host in (*(move.host for move in moves), *(crawls.earliest_by_host(tx, again) if again else ())):
        due[host].append(tx.now)
    hosts.wake(tx, core, {host: min(times) for host, times in due.items()})


def _observation(check: Checked) -> Observation:
    found = check.finding
    if found is None:
        return Observation(check.visit.id, check.at, "unchanged")
    return Observation(
        check.visit.id,
        check.at,
        found.state,
        amount=found.amount,
        currency=found.currency,
        title=found.title,
        available=found.available,
        confident=found.confident,
        place=found.place,
        source=found.source,
        reason=found.reason,
        moved_to=check.moved_to,
    )
