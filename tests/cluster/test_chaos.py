"""A short chaos run, and proof that its checker can fail."""

import dataclasses

import uvloop

import postgres
import valkey_server
from chaos import checker
from chaos.run import Options, run


def evidence_of(options, folder):
    postgres.require()
    valkey_server.require()
    return uvloop.run(run(options, folder))


def test_a_short_run_loses_nothing_and_the_checker_notices_whatever_is_changed_in_it(tmp_path):
    evidence = evidence_of(Options(deliveries=20_000, faults=10, users=300, lease=10), tmp_path)
    verdict = checker.check(evidence)
    assert {kind: cases[:3] for kind, cases in verdict.problems.items()} == {}
    assert verdict.deliveries >= 20_000 and len(evidence.faults) == 10

    def problems(**changed):
        return set(checker.check(dataclasses.replace(evidence, **changed)).problems)

    send = next(send for send in evidence.sends if send.kind == "plain" and len(send.audience) > 50)
    arrival = next(arrival for arrival in evidence.arrivals if arrival.title == send.key)
    user, item, inbox = arrival.user, (send.answers[0], send.key), evidence.inboxes[arrival.user]
    others = [each for each in evidence.arrivals if each[:3] != arrival[:3]]
    assert "lost" in problems(arrivals=others)
    assert "lost" in problems(inboxes=evidence.inboxes | {user: [each for each in inbox if each != item]})
    assert problems(inboxes=evidence.inboxes | {user: [item, *inbox]}) == {"twice in an inbox"}
    assert problems(glimpses=[(user, inbox[::-1])]) == {"inbox order"}
    assert problems(arrivals=others + [arrival._replace(sender=0)] * 2) == {"repeat without a fault"}
    killed = arrival._replace(sender=evidence.faults[0].victims[0], at=evidence.faults[0].began)
    assert problems(arrivals=others + [killed] * (checker.BOUND + 2)) == {"too many repeats"}
    assert "under two ids" in problems(arrivals=[*evidence.arrivals, killed._replace(delivery="another")])
    said = evidence.notifications[send.answers[0]]
    miscounted = said | {"counts": said["counts"] | {"inbox": {"delivered": len(send.audience) + 1}}}
    assert problems(notifications=evidence.notifications | {said["id"]: miscounted}) == {"counts"}
    assert problems(notifications=evidence.notifications | {"1": said}) == {"never asked for"}


def test_without_recovery_the_checker_finds_what_a_killed_worker_took_with_it(tmp_path):
    options = Options(deliveries=4000, faults=1, users=300, lease=2, recovery=False)
    assert {"lost", "unfinished"} <= set(checker.check(evidence_of(options, tmp_path)).problems)
