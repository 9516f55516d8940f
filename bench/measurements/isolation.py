"""What one provider's outage costs another."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from bench import audiences, receiver, sections
from bench.checks import require_equal
from bench.figures import Baseline, Figure, compared
from bench.processes import refusing_port
from bench.run import Run
from bench.server import Tidings, to_topic


def provider_down(run: Run) -> Iterator[Figure]:
    """APNs carries sends to 60,000 devices, one after another and as fast as it can: one to warm up, then
    for 10 s alone, then for a minute in which a send to 60,000 FCM devices waits because FCM refuses
    connections. The two rates are compared. Then FCM comes back, and its backlog is timed until it is done,
    which includes the wait for the next probe. Every device must get each of its sends exactly once."""
    store, iphones, androids = audiences.two_platforms(run)
    folder = run.path("second-receiver")
    folder.mkdir()
    with ExitStack() as outage:
        port = outage.enter_context(refusing_port())
        with run.tidings(store, sections.fcm(run, receiver.push_origin(port))) as tidings:
            _apns_rate(run, tidings, iphones, "provider-warm", seconds=0)
            alone = _apns_rate(run, tidings, iphones, "provider-alone", seconds=run.scaled(10, at_least=2))
            backlog = tidings.send(to_topic("fcm", "push", "backlog"))
            beside = _apns_rate(run, tidings, iphones, "provider-down", seconds=run.scaled(60, at_least=4))
            tidings.require_waiting(backlog, "push")
            states = {each["type"]: each["state"] for each in tidings.api.get("/v1/providers")["items"]}
            require_equal("States of FCM and APNs", (states["fcm"], states["apns"]), ("down", "ok"))

            outage.close()
            with receiver.start(folder, run.cores.load, keys=run.receiver.keys, push_port=port) as fcm:
                with run.timed(tidings, "provider-back", fcm) as drain:
                    fcm.last_arrival("backlog", androids)
                    tidings.wait_until_done(backlog)
                tidings.require_counts([backlog], push=len(androids))
                fcm.last_arrival("backlog", androids)  # Again, in case a repeat came late.
    yield compared("APNs while FCM is down", beside, "/s", Baseline("Tidings, APNs alone", alone), 0.8, 0.95)
    yield Figure(f"Draining FCM's backlog of {len(androids):,}, none lost", drain.seconds, "s")


def _apns_rate(run: Run, tidings: Tidings, users: range, label: str, *, seconds: float) -> float:
    """Sends until that time has passed, and at least once."""
    sent: list[str] = []
    with run.timed(tidings, label) as timing:
        while not sent or time.monotonic() - timing.started_at < seconds:
            tag = f"{label}-{len(sent)}"
            sent.append(tidings.send(to_topic("apns", "push", tag)))
            run.receiver.last_arrival(tag, users)
            tidings.wait_until_done(sent[-1])
    tidings.require_counts(sent, push=len(users))
    return len(sent) * len(users) / timing.seconds
