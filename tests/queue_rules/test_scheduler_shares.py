"""Who goes next, and how often."""

import random
import tracemalloc
from collections import Counter

import pytest

from tidings.queue.lanes import Lane, Priority
from tidings.queue.scheduler import Scheduler

TURN = 100
HIGH, NORMAL, LOW = Priority


def lane(task, priority=NORMAL, app=1):
    return Lane(app, priority, str(task), "ios")


def scheduler_of(weights, open_low_lanes=16):
    scheduler = Scheduler(open_low_lanes)
    for each, weight in weights.items():
        scheduler.add(each, weight)
    return scheduler


def turns(scheduler, count):
    return Counter(scheduler.next(TURN) for _ in range(count))


def assert_shares(served, weights, slack=2):
    unit = served.total() / sum(weights.values())
    assert {k: served[k] for k in weights} == pytest.approx(
        {k: w * unit for k, w in weights.items()}, abs=slack
    )


def pass_through(scheduler, small):
    """As a worker serves one recipient: it asks for a whole claim, and the lane leaves before the refund."""
    scheduler.add(small)
    charged = turns(scheduler, 10)[small] * TURN
    scheduler.remove(small)
    scheduler.refund(small, charged, min(charged, 1))


def test_priorities_share_16_to_4_to_1_however_many_lanes_each_has():
    lanes = [lane("a", HIGH), *(lane(n) for n in range(7)), *(lane(n, LOW) for n in range(40))]
    served = turns(scheduler_of(dict.fromkeys(lanes, 1)), 2100)
    assert_shares(Counter(each.priority for each in served.elements()), {HIGH: 16, NORMAL: 4, LOW: 1})


@pytest.mark.parametrize("priority", Priority)
def test_apps_share_by_their_weight_and_not_by_their_tasks(priority):
    scheduler = Scheduler(4)
    scheduler.add(lane("only", priority, app=1), 1, 3)
    for task in range(50):
        scheduler.add(lane(task, priority, app=2), 100, 1)
    assert_shares(Counter(each.app for each in turns(scheduler, 2000).elements()), {1: 3, 2: 1})


@pytest.mark.parametrize("seed", range(5))
def test_tasks_share_by_weight(seed):
    choose = random.Random(seed).choice
    weights = {lane(task): choose([0.1, 0.25, 0.5, 1, 1.5, 3, 10]) for task in range(20)}
    assert_shares(turns(scheduler_of(weights), 10_000), weights, slack=12)


@pytest.mark.parametrize("priority", [NORMAL, LOW])
@pytest.mark.parametrize(("before", "after"), [(1, 5), (0.001, 2), (1000, 0.5)])
def test_a_changed_weight_holds_at_once(priority, before, after):
    weights = {lane(task, priority): 1 for task in range(4)} | {lane("changed", priority): before}
    scheduler = scheduler_of(weights, open_low_lanes=2)
    turns(scheduler, 500)
    weights[lane("changed", priority)] = after
    scheduler.add(lane("changed", priority), after)
    assert_shares(turns(scheduler, 900), weights, slack=10)


def test_a_share_that_is_not_used_goes_to_the_others():
    scheduler = scheduler_of({lane("a", HIGH): 1, lane("b"): 1, lane("c", LOW): 1})
    turns(scheduler, 50)
    scheduler.remove(lane("a", HIGH))
    assert_shares(turns(scheduler, 500), {lane("b"): 4, lane("c", LOW): 1})
    scheduler.remove(lane("b"))
    assert turns(scheduler, 10) == {lane("c", LOW): 10}
    scheduler.remove(lane("c", LOW))
    assert not scheduler


def test_a_lane_saves_nothing_up_while_it_is_away():
    weights = {lane("busy"): 1, lane("away"): 1}
    scheduler = scheduler_of(weights)
    turns(scheduler, 10)
    scheduler.remove(lane("away"))
    turns(scheduler, 1000)
    scheduler.add(lane("away"))
    assert_shares(turns(scheduler, 20), weights)


def test_leaving_and_coming_back_wins_no_extra_turns():
    weights = {lane("steady"): 1, lane("restless"): 1}
    scheduler, served = scheduler_of(weights), Counter()
    for _ in range(200):
        served += turns(scheduler, 1)
        scheduler.remove(lane("restless"))
        scheduler.add(lane("restless"))
    assert_shares(served, weights)


@pytest.mark.parametrize("priority", [HIGH, NORMAL])
def test_small_sends_passing_through_do_not_let_a_later_task_starve_an_earlier_one(priority):
    scheduler = scheduler_of({lane("early"): 1})
    for _ in range(500):
        pass_through(scheduler, lane("", priority))
    scheduler.add(lane("late"))
    scheduler.add(lane("low", LOW))
    assert_shares(turns(scheduler, 100), {lane("early"): 2, lane("late"): 2, lane("low", LOW): 1})


@pytest.mark.parametrize("priority", Priority)
@pytest.mark.parametrize("seed", range(3))
def test_a_newcomer_is_served_promptly_among_a_thousand_busy_lanes(priority, seed):
    scheduler = scheduler_of({lane(task, priority): 1 for task in range(1000)})
    turns(scheduler, random.Random(seed).randrange(3000, 6000))
    scheduler.add(lane("new", priority))
    assert lane("new", priority) in turns(scheduler, 40)


def test_a_lane_of_small_sends_keeps_being_served_promptly_among_a_thousand_busy_ones():
    scheduler = scheduler_of({lane(task): 1 for task in range(1000)})
    turns(scheduler, 2500)
    scheduler.add(lane(""))
    for _ in range(10):
        assert lane("") in (scheduler.next(TURN) for _ in range(40))
        scheduler.refund(lane(""), TURN, 1)


@pytest.mark.parametrize("places", [1, 4, 16])
@pytest.mark.parametrize("seed", range(3))
def test_low_tasks_take_turns_in_a_few_open_lanes_at_their_own_weights(places, seed):
    choose = random.Random(seed).choice
    weights = {lane(task, LOW): choose([0.1, 0.3, 0.75, 1, 2, 8]) for task in range(30)}
    scheduler, served = scheduler_of(weights, places), Counter()
    for _ in range(6000):
        opened = scheduler.open_lanes()
        chosen = scheduler.next(TURN)
        served[chosen] += 1
        assert (len(opened), chosen in opened) == (places, True)
    assert_shares(served, weights, slack=25)


def test_a_small_low_task_does_not_wait_for_heavy_ones_to_give_up_their_places():
    scheduler = scheduler_of({lane(task, LOW): 1000 for task in range(8)}, open_low_lanes=4)
    turns(scheduler, 100)
    scheduler.add(lane("small", LOW))
    assert lane("small", LOW) in turns(scheduler, 40)


def test_shares_count_recipients_sent_and_not_turns_given():
    scheduler, sent = scheduler_of({lane("full"): 1, lane("sparse"): 1}), Counter()
    for _ in range(1100):
        chosen = scheduler.next(TURN)
        used = 10 if chosen == lane("sparse") else TURN
        scheduler.refund(chosen, TURN, used)
        sent[chosen] += used
    assert_shares(sent, {lane("full"): 1, lane("sparse"): 1}, slack=TURN)


@pytest.mark.parametrize("priority", [NORMAL, LOW])
@pytest.mark.parametrize("serving", [True, False])
def test_memory_is_bounded_as_lanes_come_and_go(priority, serving):
    scheduler = scheduler_of({lane("stays", priority): 1})
    tracemalloc.start()
    for task in range(10_000):
        scheduler.add(lane(task, priority), 0.001)
        if serving:
            scheduler.next(TURN)
        scheduler.remove(lane(task, priority))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_000_000


@pytest.mark.parametrize("seed", range(10))
def test_any_history_leaves_the_shares_right(seed):
    chance, scheduler, present = random.Random(seed), Scheduler(3), set()
    lanes = [lane(task, priority, app) for task in range(6) for priority in Priority for app in (1, 2)]
    for _ in range(3000):
        some, step = chance.choice(lanes), chance.random()
        if step < 0.3:
            scheduler.add(some, chance.choice([0.001, 0.5, 1, 7, 1e6]))
            present.add(some)
        elif step < 0.55:
            scheduler.remove(some)
            present.discard(some)
        elif present:
            chosen = scheduler.next(TURN)
            assert chosen in present
            scheduler.refund(chosen, TURN, chance.choice([0, 1, TURN]))
    for some in lanes:
        scheduler.add(some)
    turns(scheduler, 2520)
    expected = {some: {HIGH: 16, NORMAL: 4, LOW: 1}[some.priority] for some in lanes}
    assert_shares(turns(scheduler, 5040), expected, slack=6)
