"""The operator's brakes and the weights of apps and tasks: stored, and mirrored in memory for the bus."""

from collections.abc import Iterable
from typing import NamedTuple

from tidings.apps import store as apps
from tidings.queue.lanes import EXPANSION, Lane
from tidings.storage.transaction import Tx


class Brake(NamedTuple):
    """An empty task or provider stands for any."""

    app: int
    task: str = ""
    provider: str = ""

    def covers(self, task: str, provider: str) -> bool:
        return self.task in ("", task) and self.provider in ("", provider)


class Controls:
    def __init__(self) -> None:
        self.brakes: frozenset[Brake] = frozenset()
        self.app_weights: dict[int, float] = {}
        self.task_weights: dict[tuple[int, str], float] = {}

    def is_braked(self, lane: Lane) -> bool:
        # Expansion sends nothing, and going on with it keeps counts and cancellations current.
        if not self.brakes or lane.provider == EXPANSION:
            return False
        return any((lane.app, t, p) in self.brakes for t in ("", lane.task) for p in ("", lane.provider))

    def weights(self, lane: Lane) -> tuple[float, float]:
        return self.task_weights.get((lane.app, lane.task), 1), self.app_weights.get(lane.app, 1)

    def forget_weights(self, tasks: list[tuple[int, str]]) -> None:
        for task in tasks:
            self.task_weights.pop(task, None)


def load(tx: Tx) -> Controls:
    stored = Controls()
    stored.brakes, stored.task_weights = load_brakes(tx), load_task_weights(tx)
    stored.app_weights = {app.id: app.weight for app in apps.list_apps(tx)}
    return stored


def load_brakes(tx: Tx) -> frozenset[Brake]:
    return frozenset(Brake(*row) for row in tx.all(tuple[int, str, str], "SELECT * FROM brakes"))


def add_brakes(tx: Tx, brakes: Iterable[Brake]) -> None:
    tx.run_batch(
        """INSERT INTO brakes SELECT * FROM ROWS(:batch, app INT, task TEXT, provider TEXT) r
        WHERE true ON CONFLICT DO NOTHING""",
        list(brakes),
    )


def lift_brakes(tx: Tx, within: Brake) -> None:
    tx.run(
        "DELETE FROM brakes WHERE app_id = :app AND :task IN ('', task) AND :provider IN ('', provider)",
        **within._asdict(),
    )


def load_task_weights(tx: Tx) -> dict[tuple[int, str], float]:
    rows = tx.all(tuple[int, str, float], "SELECT * FROM task_weights")
    return {(app, task): weight for app, task, weight in rows}


def save_task_weights(tx: Tx, weights: dict[tuple[int, str], float]) -> None:
    tx.run_batch(
        """INSERT INTO task_weights SELECT * FROM ROWS(:batch, app INT, task TEXT, weight REAL) r
        WHERE true ON CONFLICT (app_id, task) DO UPDATE SET weight = excluded.weight""",
        [(*key, weight) for key, weight in weights.items()],
    )


def forget_task_weights(tx: Tx, tasks: list[tuple[int, str]]) -> None:
    tx.run_batch(
        """DELETE FROM task_weights
        WHERE (app_id, task) IN (SELECT * FROM ROWS(:batch, app INT, task TEXT) r)""",
        tasks,
    )
