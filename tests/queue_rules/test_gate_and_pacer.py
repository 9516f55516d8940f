"""How much may be in flight, and how fast it may start."""

import random

import pytest

from tidings.limits.gate import TRIP, Gate
from tidings.limits.pacer import Pacer


def tripped_gate(now=0):
    gate = Gate(100, 100)
    gate.failed(now, "ada", TRIP)
    return gate


def test_free_slots_are_the_window_less_what_is_in_flight():
    gate = Gate(32, 10)
    gate.in_flight = 3
    assert gate.free(0) == 7


def test_only_a_window_in_use_grows_and_never_past_its_ceiling():
    gate = Gate(32, 50)
    for _ in range(100):
        gate.succeeded(1)
    assert gate.window == 32
    gate.in_flight = 31
    for _ in range(100):
        gate.succeeded(1)
    assert gate.window == 50


def test_throttling_narrows_the_window_down_to_one_and_is_forgotten_after_a_calm():
    gate = Gate(100, 100)
    for _ in range(200):
        gate.slow_down(5)
    assert (gate.free(5), gate.throttled(6), gate.throttled(20)) == (1, True, False)


def test_one_throttled_device_in_a_hundred_leaves_the_window_wide():
    gate = Gate(1500, 1500)
    for number in range(100_000):
        gate.in_flight = int(gate.window) - 1
        gate.succeeded(1) if number % 100 else gate.slow_down(1)
    assert gate.window > 800


def test_one_recipient_failing_again_and_again_never_opens_the_breaker():
    gate = Gate(100, 100)
    for now in range(1000):
        gate.failed(now, "ada", TRIP // 2)
    assert not gate.tripped


def test_several_recipients_open_the_breaker_only_if_none_succeeds_between():
    gate = Gate(100, 100)
    for recipient in range(4):
        gate.failed(0, recipient, TRIP // 5)
    gate.succeeded(0)
    for recipient in range(4):
        gate.failed(0, recipient, TRIP // 5)
    assert not gate.tripped
    gate.failed(0, "fifth", TRIP // 5)
    assert (gate.tripped, gate.free(0.9), gate.free(1)) == (True, 0, 1)


def test_each_failed_probe_doubles_the_wait_up_to_ten_seconds():
    gate, waits = tripped_gate(), []
    for _ in range(6):
        now = gate.closed_until
        gate.failed(now, "ada", 1)
        waits.append(gate.closed_until - now)
    assert waits == [2, 4, 8, 10, 10, 10]


def test_late_failures_from_before_the_breaker_opened_do_not_lengthen_the_wait():
    gate = tripped_gate()
    for recipient in range(100):
        gate.failed(0.5, recipient, TRIP)
    assert gate.closed_until == 1


@pytest.mark.parametrize(("asked", "waited"), [(0, 1), (30, 30), (86_400, 300)])
def test_the_breaker_honours_retry_after_within_reason(asked, waited):
    gate = Gate(100, 100)
    gate.failed(0, "ada", TRIP, asked)
    assert gate.closed_until == waited


def test_after_a_good_probe_the_window_ramps_up_from_small():
    gate, windows = tripped_gate(), []
    gate.succeeded(1)
    for _ in range(12):
        windows.append(gate.free(2))
        for _ in range(windows[-1]):
            gate.in_flight = int(gate.window) - 1
            gate.succeeded(2)
        gate.in_flight = 0
    assert (gate.tripped, windows[:6], windows[-1]) == (False, [4, 8, 16, 32, 64, 100], 100)


@pytest.mark.parametrize("rate", [0.5, 7, 100, 20_000])
def test_a_pacer_gives_its_rate_and_no_more(rate):
    chance, pacer, now, sent = random.Random(1), Pacer(rate, 0), 0, 0
    while now < 100:
        now += chance.uniform(0, 0.04)
        pacer.spend(count := pacer.available(now))
        sent += count
        assert sent <= rate * now + max(1, rate / 40)
    assert sent >= rate * 99


def test_a_pacer_saves_up_under_a_tenth_of_a_second():
    assert Pacer(1000, 0).available(3600) == 75


def test_a_pacer_says_how_long_is_left_to_wait():
    pacer = Pacer(2, 0)
    pacer.spend(pacer.available(0))
    assert [pacer.wait(now) for now in (0, 0.25, 9)] == [0.5, 0.25, 0]
    assert (pacer.available(0.25), pacer.available(0.5)) == (0, 1)


def test_what_a_claim_did_not_use_goes_back_to_the_pacer():
    pacer = Pacer(1000, 0)
    pacer.spend(25)
    pacer.spend(-25)
    assert pacer.available(0) == 25


def taken_each_second(pacer, start, seconds, turns=100, most=10**9):
    taken = [0] * seconds
    for turn in range(seconds * turns):
        pacer.spend(count := min(pacer.available(start + turn / turns), most))
        taken[turn // turns] += count
    return taken


def test_a_ramp_climbs_evenly_to_the_full_rate_and_is_lost_in_as_long_idle():
    pacer = Pacer(10_000, 0, ramp_up=60)
    for start in (0, 131):
        taken = taken_each_second(pacer, start, 70)
        assert taken[0] < 350
        assert [taken[30], taken[69]] == pytest.approx([5200, 10_000], rel=0.05)


def test_a_trickle_does_not_climb_the_ramp():
    pacer = Pacer(10_000, 0, ramp_up=60)
    taken_each_second(pacer, 0, 120, turns=5, most=1)
    assert taken_each_second(pacer, 120, 1)[0] < 350


def test_a_worker_that_is_slow_to_come_back_for_more_still_climbs_the_ramp():
    pacer = Pacer(10_000, 0, ramp_up=60)
    taken_each_second(pacer, 0, 70, turns=5)
    assert taken_each_second(pacer, 70, 1)[0] == pytest.approx(10_000, rel=0.1)
