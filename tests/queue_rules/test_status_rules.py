"""A delivery's status from its attempts, and the wait between them."""

import random

import pytest

from tidings.deliveries.status import (
    MAX_ATTEMPTS_KEPT,
    RECEIPT,
    Attempt,
    Result,
    Status,
    backoff,
    derive,
    extended,
)


def history(*tries):
    """Each is (device, result, whether it is tried again). Its reason is its place in the history."""
    return [
        Attempt(device, "ios", n, Result[result], str(n), again)
        for n, (device, result, again) in enumerate(tries)
    ]


@pytest.mark.parametrize(
    ("tries", "waiting", "status", "reason"),
    [
        ([], 1, "queued", None),
        ([(1, "accepted", False)], 1, "dispatched", None),
        ([(1, "accepted", False), (2, "gone", False)], 0, "dispatched", None),
        ([(1, "failed", True), (1, "accepted", False)], 0, "dispatched", None),
        ([(1, "rejected", False)], 1, "queued", None),
        ([(1, "throttled", True)], 1, "delayed", "0"),
        ([(1, "failed", True), (2, "failed", True), (1, "throttled", True)], 2, "delayed", "2"),
        ([(1, "failed", True), (1, "failed", False)], 0, "exhausted", "1"),
        ([(1, "unreachable", True), (1, "expired", False)], 0, "expired", "1"),
        ([(1, "failed", True), (1, "cancelled", False)], 0, "cancelled", "1"),
        ([(1, "failed", True), (1, "suppressed", False)], 0, "suppressed", "1"),
        ([(1, "gone", False), (2, "expired", False)], 0, "exhausted", "0"),
        ([(1, "expired", False), (2, "suppressed", False)], 0, "expired", "0"),
    ],
)
def test_status_derives_from_the_latest_attempt_on_each_device(tries, waiting, status, reason):
    assert derive(history(*tries), waiting) == (Status[status], reason)


@pytest.mark.parametrize("seed", range(10))
def test_dropping_old_attempts_never_changes_the_status(seed):
    chance, kept = random.Random(seed), []
    results = [r.name for r in Result if r is not Result.held and (r is not Result.accepted or seed % 2)]
    everything = history(
        *((chance.randrange(4), chance.choice(results), chance.random() < 0.5) for _ in range(150))
    )
    for count, attempt in enumerate(everything, 1):
        kept = extended(kept, attempt)
        assert len(kept) == min(count, MAX_ATTEMPTS_KEPT)
        assert [derive(kept, w)[0] for w in (0, 1)] == [derive(everything[:count], w)[0] for w in (0, 1)]


def test_a_wait_leaves_no_trace_once_its_device_is_tried():
    waited, tried, other = history((1, "held", True), (1, "accepted", False), (2, "held", True))
    assert extended([waited, other], tried) == [other, tried]


def test_backoff_doubles_up_to_an_hour():
    assert [backoff(tries, 10, None, 0) for tries in (1, 2, 3, 9, 10, 10**6)] == [
        10,
        20,
        40,
        2560,
        3600,
        3600,
    ]


def test_jitter_spreads_retries_over_the_last_quarter_of_the_wait():
    waits = {backoff(3, 10, None) for _ in range(100)}
    assert len(waits) > 90
    assert all(30 <= wait <= 40 for wait in waits)


@pytest.mark.parametrize(("asked", "soonest", "latest"), [(0, 1, 1), (20, 20, 22), (7200, 7200, 7206)])
def test_a_retry_comes_no_sooner_than_the_provider_asked(asked, soonest, latest):
    assert (backoff(5, 10, asked, 0), backoff(5, 10, asked, 1)) == (soonest, latest)


@pytest.mark.parametrize("seed", range(10))
def test_nothing_that_follows_a_receipt_moves_the_status_backwards(seed):
    chance = random.Random(seed)
    reported = {"delivered": Status.delivered, "opened": Status.opened, "bounced": Status.undelivered}
    tried = [result.name for result in Result if result.name not in reported]
    for _ in range(20):
        kept, reached = [], None
        for _ in range(2 * MAX_ATTEMPTS_KEPT):
            device = RECEIPT if chance.random() < 0.05 else chance.randrange(3)
            result = chance.choice(list(reported) if device == RECEIPT else tried)
            kept = extended(kept, *history((device, result, chance.random() < 0.5)))
            if device == RECEIPT and (reached is None or (reached, result) == (Status.delivered, "opened")):
                reached = reported[result]
            status, _ = derive(kept, chance.randrange(2))
            assert status is reached if reached else status not in reported.values()
