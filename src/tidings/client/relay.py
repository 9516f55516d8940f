"""Forwards an outbox's rows. A row is deleted only after the server has stored it, under its own key.

So a crash, or a second relay, can only repeat a call that the server recognises: no row is ever locked.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tidings.client.calling import backoff
from tidings.client.clients import Tidings
from tidings.client.errors import ApiError, Busy, ConnectionFailed, is_temporary
from tidings.client.models import Problem
from tidings.client.outbox_store import DatabaseFailed, OutboxStore, Row

IDLE_SECONDS = 0.05

_ROWS_AT_ONCE = 500
# Well within the server's 4 MB, and within what most proxies allow.
_BATCH_SIZE = 900_000
_POSTPONED_SECONDS = 5
_ROW_FAULTS = ("malformed", "invalid", "conflict", "too_large")

_Parsed = tuple[Row, Any]


@dataclass
class Tally:
    forwarded: int = 0
    rejected: int = 0


@dataclass
class Relay:
    """`report` gets an event's name and its fields. The client should not retry by itself."""

    client: Tidings
    store: OutboxStore
    report: Callable[[str, dict[str, Any]], None]
    tally: Tally = field(default_factory=Tally)

    def run(self, sleep: Callable[[float], bool]) -> None:
        """Forwards until `sleep` returns true. Raises only what waiting cannot mend, like a wrong key."""
        failures, pause = 0, 0.0
        while not sleep(pause):
            try:
                pause, failures = 0 if self.step() else IDLE_SECONDS, 0
            except (Busy, ConnectionFailed, DatabaseFailed) as error:
                pause = backoff(failures, error.retry_after if isinstance(error, Busy) else None)
                failures += 1
                self.report("retrying", {"reason": str(error), "seconds": round(pause, 1)})

    def step(self) -> bool:
        """Forwards the oldest rows that are due, and says whether there were any."""
        rows = self.store.due(int(time.time()), _ROWS_AT_ONCE)
        answers: list[tuple[Row, Problem | None]] = []
        try:
            for group in self._groups(rows):
                for answer in self._forward(group):
                    answers.append(answer)
        finally:
            self._settle(answers)
        return bool(rows)

    def _groups(self, rows: list[Row]) -> Iterator[list[_Parsed]]:
        """Neighbouring sends share a request. A post has one to itself."""
        group: list[_Parsed] = []
        size = 0
        for row in rows:
            try:
                # Raw, so that each value arrives just as it was written.
                fields = msgspec.json.decode(row.body, type=dict[str, msgspec.Raw])
            except (ValueError, RecursionError) as error:
                self._reject(row, f"The body is not a JSON object: {error}.")
                continue
            if group and ("post" in (row.kind, group[0][0].kind) or size + len(row.body) > _BATCH_SIZE):
                yield group
                group, size = [], 0
            group.append((row, fields))
            size += len(row.body)
        if group:
            yield group

    def _forward(self, group: list[_Parsed]) -> Iterator[tuple[Row, Problem | None]]:
        first, fields = group[0]
        try:
            if first.kind == "post":
                self.client.post(**fields)
                problems: list[Problem | None] = [None]
            else:
                items = [body | {"idempotency_key": row.idempotency_key} for row, body in group]
                problems = [item.error for item in self.client.send_batch(items)]
        except ApiError as error:
            # Any other refusal is of the key, the app or the URL, and would meet every row alike.
            if not (error.code in (*_ROW_FAULTS, "backlog_full") or error.status == 413):
                raise
            if len(group) > 1:
                if isinstance(error, Busy):
                    raise
                yield from self._forward(group[: len(group) // 2])
                yield from self._forward(group[len(group) // 2 :])
                return
            problems = [error.problem]
        yield from zip((row for row, _ in group), problems, strict=True)

    def _settle(self, answers: list[tuple[Row, Problem | None]]) -> None:
        if stored := [row.id for row, problem in answers if problem is None]:
            self.store.delete(stored)
            self.tally.forwarded += len(stored)
            self.report("forwarded", {"rows": len(stored)})
        for row, problem in answers:
            if problem and not is_temporary(problem.status):
                self._reject(row, problem.detail)
        # A quota is for one priority, so these rows step aside rather than hold up an urgent one.
        if later := {row.id: p.detail for row, p in answers if p and is_temporary(p.status)}:
            self.store.postpone(list(later), int(time.time()) + _POSTPONED_SECONDS)
            self.report("postponed", {"rows": len(later), "reason": next(iter(later.values()))})

    def _reject(self, row: Row, reason: str) -> None:
        self.store.reject(row.id, reason)
        self.tally.rejected += 1
        self.report("rejected", {"id": row.id, "reason": reason})
