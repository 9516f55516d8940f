"""Many tasks that compete for one provider."""

import statistics
from collections.abc import Iterator

from bench import audiences
from bench.checks import patience, wait_until
from bench.figures import Baseline, Figure, compared
from bench.measurements.fan_out import plain_apns
from bench.run import Run
from bench.server import to_topic

_TASKS = 1000


def many_tasks(run: Run) -> Iterator[Figure]:
    """1,000 tasks of equal weight, each a send to 2,000 APNs devices, are accepted while the queues are
    paused, and timed from the resume until all are done; the one task is the `apns` measurement. A task's
    share is its rate up to its own last arrival, and the figure is the furthest that any is from the mean."""
    audience = audiences.phones(run)
    groups = [audience.group(number) for number in range(_TASKS)]
    tasks = {f"task-{number}": group for number, group in enumerate(groups)}
    pushes = sum(len(users) for _, users in groups)
    with run.tidings(audience.store) as tidings:
        tidings.api.post("/v1/queues/pause", {})
        sent = tidings.send_all(
            [to_topic(topic, "push", task, task=task) for task, (topic, _) in tasks.items()]
        )
        with run.timed(tidings, "tasks") as timing:
            tidings.api.post("/v1/queues/resume", {})
            wait_until(
                "every task's pushes", lambda: run.receiver.total() >= pushes, timeout=patience(pushes)
            )
            tidings.wait_until_all_done()
        memory = tidings.process.peak_memory_mb()
        for notification, (_, users) in zip(sent, groups, strict=True):
            tidings.require_counts([notification], push=len(users))
        rates = [
            len(users) / (run.receiver.last_arrival(task, users) - timing.started_at)
            for task, (_, users) in tasks.items()
        ]
    mean = statistics.mean(rates)
    one_task = Baseline("Tidings, one task", plain_apns(run).rate)
    yield compared("1,000 tasks at once, total rate", pushes / timing.seconds, "/s", one_task, 0.8, 0.95)
    yield Figure("Furthest share from the mean", 100 * max(abs(r / mean - 1) for r in rates), "%", 20, 5)
    yield Figure("Memory with 1,000 tasks", memory, "MB")
