"""Who goes first when a provider's `rate` is the limit, judged by the order of arrival."""

from collections import Counter

import pytest
from senders import hooked, paced, topics_of

from harness import Api
from tidings.deliveries.models import time_of

HOOK = ["webhook"]


@pytest.fixture
def server(launch):
    return launch(providers=paced(400))


def shares(hooks, count):
    """Of the next arrivals, after those that may have been claimed already."""
    start = len(hooks.received) + 60
    return Counter(topics_of(hooks.wait(start + count)[start : start + count]))


def queue_up(api, hooks, topic, count=1100, **fields):
    hooked(api, hooks, topic, count)
    return api.send(topics=[topic], channels=HOOK, **fields)


def test_the_rate_is_never_exceeded(server, hooks):
    hooked(server, hooks, "a", 300)
    sent = server.deliver(topics=["a"], channels=HOOK)
    began = time_of(int(sent["id"])) / 1000
    assert sent["counts"] == {"webhook": {"dispatched": 300}}
    assert all(n <= 400 * (call.at - began) + 35 for n, call in enumerate(hooks.received))


def test_priorities_share_the_rate_16_to_4_to_1(server, hooks):
    server.post("/v1/queues/pause")
    for priority in ("low", "normal", "high"):
        queue_up(server, hooks, priority, 2000, priority=priority)
    server.post("/v1/queues/resume")
    arrived = Counter(topics_of(hooks.wait(1050)[:1050]))
    assert arrived == pytest.approx({"high": 800, "normal": 200, "low": 50}, abs=45)


@pytest.mark.parametrize("priority", ["normal", "low"])
def test_tasks_share_by_a_weight_that_can_change_while_they_run(launch, hooks, priority):
    server = launch(providers=paced(400), queue={"open_low_lanes": 1})
    server.post("/v1/queues/pause")
    queue_up(server, hooks, "a", 3000, task="a", weight=1.5, priority=priority)
    queue_up(server, hooks, "b", 3000, task="b", weight=0.5, priority=priority)
    server.post("/v1/queues/resume")
    assert shares(hooks, 400) == pytest.approx({"a": 300, "b": 100}, abs=50)
    server.put("/v1/tasks/b", {"weight": 4.5})
    assert shares(hooks, 400) == pytest.approx({"a": 100, "b": 300}, abs=50)


def test_apps_share_by_weight_however_many_tasks_they_have(server, hooks):
    server.post("/v1/apps", {"name": "big", "weight": 3})
    for task in ("a", "b", "c"):
        queue_up(server, hooks, "small", 1500, task=task)
    queue_up(Api(server.url, app="big"), hooks, "big")
    assert shares(hooks, 400) == pytest.approx({"big": 300, "small": 100}, abs=50)


def test_a_small_send_does_not_wait_behind_a_large_one(server, hooks):
    hooked(server, hooks, "small", 3)
    queue_up(server, hooks, "large", 5000)
    hooks.wait(20)
    for priority in ("high", "normal", "low"):
        sent = server.send(topics=["small"], channels=HOOK, priority=priority)
        accepted_after = len(hooks.received)
        server.finished(sent)
        places = [n for n, call in enumerate(list(hooks.received)) if call.payload["data"]["id"] == sent]
        assert (len(places), places[-1] - accepted_after < 200) == (3, True)


def test_small_sends_without_a_task_share_one_lane_and_take_turns_in_it(server, hooks):
    server.post("/v1/queues/pause")
    queue_up(server, hooks, "first", 900)
    for user in hooked(server, hooks, "single", 20):
        last = server.send(users=[user], channels=HOOK)
    assert [(lane["task"], lane["backlog"]) for lane in server.items("/v1/queues")] == [(None, 920)]
    server.post("/v1/queues/resume")
    server.finished(last)
    order = topics_of(hooks.received)
    assert max(place for place, topic in enumerate(order) if topic == "single") < 500
