"""Fairness where the limit is one origin of users' URLs, and not the provider."""

from collections import Counter

import pytest
from senders import hooked, topics_of

from harness import Api, eventually
from tidings.simulator import ANY, WebhookSimulator, running

HOOK = ["webhook"]
NARROW = {"webhook": {"type": "webhook", "concurrency": 40}}


@pytest.mark.parametrize(
    ("small", "large"),
    [({"weight": 1}, {"weight": 4}), ({"priority": "low"}, {"priority": "normal"})],
    ids=["weights", "priorities"],
)
def test_lanes_share_a_slow_origin_one_to_four(launch, hooks, small, large):
    server = launch(providers=NARROW)
    server.post("/v1/queues/pause")
    for task, fields in (("small", small), ("large", large)):
        hooked(server, hooks, task, 1500)
        server.send(topics=[task], channels=HOOK, task=task, **fields)
    hooks.delay(ANY, 0.04)
    server.post("/v1/queues/resume")
    assert Counter(topics_of(hooks.wait(950)[200:950])) == pytest.approx({"small": 150, "large": 600}, abs=75)


def test_high_priority_passes_requests_that_hang_on_its_origin(api, hooks):
    for user in hooked(api, hooks, "stuck", 200):
        hooks.hang(f"/{user}")
    (urgent,) = hooked(api, hooks, "urgent", 1)
    api.send(topics=["stuck"], channels=HOOK, priority="low")
    eventually(lambda: hooks.hanging >= 32)
    assert api.deliver(users=[urgent], channels=HOOK, priority="high")["counts"] == {
        "webhook": {"dispatched": 1}
    }
    assert hooks.hanging >= 32
    api.post("/v1/queues/cancel")
    hooks.release()


def test_one_url_that_asks_for_a_rest_gets_it(api, hooks):
    (tired,), (other,) = hooked(api, hooks, "tired", 1), hooked(api, hooks, "other", 1)
    hooks.throttle(f"/{tired}", None, retry_after=600)
    first = api.send(users=[tired], channels=HOOK)
    eventually(lambda: "delayed" in api.status(first)["counts"]["webhook"])
    for _ in range(20):
        api.send(users=[tired], channels=HOOK)
    api.deliver(users=[other], channels=HOOK)
    eventually(lambda: [lane["backlog"] for lane in api.items("/v1/queues") if lane["origin"]] == [20])
    assert topics_of(hooks.attempts) == ["tired", "other"]


def test_an_origin_that_throttles_one_app_still_serves_another(shared_server, api, hooks):
    for user in hooked(api, hooks, "throttled", 60):
        hooks.throttle(f"/{user}", None, retry_after=600)
    api.send(topics=["throttled"], channels=HOOK)
    eventually(lambda: any(lane["origin"] for lane in api.items("/v1/queues")))
    neighbour = Api(api.url, app=shared_server.post("/v1/apps", {"name": f"{api.app}-neighbour"})["name"])
    hooked(neighbour, hooks, "fine", 1)
    assert neighbour.deliver(topics=["fine"], channels=HOOK)["counts"] == {"webhook": {"dispatched": 1}}


def test_a_campaign_that_a_slow_origin_takes_steadily_does_not_expire(launch):
    server = launch(providers=NARROW, fanout={"campaign_above": 100, "shard_size": 100})
    slow = WebhookSimulator()
    with running(slow):
        hooked(server, slow, "news", 1000)
        slow.delay(ANY, 0.1)
        assert server.deliver(topics=["news"], channels=HOOK, ttl=3)["counts"] == {
            "webhook": {"dispatched": 1000}
        }
