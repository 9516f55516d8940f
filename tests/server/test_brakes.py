"""Stopping what is under way: one notification, a task, a provider or an app."""

import pytest
from senders import assert_nothing_left, hooked, provider, repeats, topics_of

from harness import Api, eventually

HOOK, BOTH = ["webhook"], ["inbox", "webhook"]
SIZE = 1500


@pytest.fixture
def campaign(launch, hooks):
    """A server and a campaign of which the first requests hang, so that the rest cannot go yet."""
    providers = {"webhook": {"type": "webhook", "concurrency": 20}}
    server = launch(fanout={"campaign_above": 1000, "shard_size": 400}, providers=providers)
    hooked(server, hooks, "all", SIZE)
    hooks.hang("*", times=10)
    sent = server.send(topics=["all"], channels=HOOK)
    hooks.wait(10, attempts=True)
    return server, sent


def let_another_pass(api, hooks):
    """A later send gets through, so what has not gone by now is being held."""
    api.deliver(users=hooked(api, hooks, "bystander", 1), channels=HOOK, task="bystander", priority="low")


def lanes(api):
    return {(q["task"], q["provider"]): (q["backlog"], q["paused"]) for q in api.items("/v1/queues")}


def test_a_mute_reaches_those_whose_turn_has_not_come(campaign, hooks):
    server, sent = campaign
    server.put("/v1/topics/all/subscribers/all-1400", {"muted": True})
    server.put("/v1/topics/all/subscribers/all-15", {"muted": True})
    # Those that had been cleared to go are handed back, and decided again.
    eventually(lambda: server.sql("SELECT sum(size) FROM jobs WHERE token IS NOT NULL") == [(10,)])
    hooks.release()
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": SIZE - 2, "suppressed": 2}}
    assert not {"/all-15", "/all-1400"} & {call.path for call in hooks.attempts}


def test_a_paused_campaign_sends_no_more_until_it_is_resumed(campaign, hooks):
    server, sent = campaign
    for _ in range(2):
        assert server.post(f"/v1/notifications/{sent}/pause")["state"] == "paused"
    hooks.release()
    let_another_pass(server, hooks)
    assert topics_of(hooks.attempts).count("all") == 10
    server.post(f"/v1/notifications/{sent}/resume")
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": SIZE}}
    assert repeats(hooks.attempts) == []


def test_a_cancelled_campaign_sends_no_more(campaign, hooks):
    server, sent = campaign
    for _ in range(2):
        assert server.post(f"/v1/notifications/{sent}/cancel")["state"] == "cancelled"
    hooks.release()
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": 10, "cancelled": SIZE - 10}}
    assert len(hooks.attempts) == 10
    assert_nothing_left(server)


def test_the_brake_stops_a_campaign_that_is_under_way(campaign, hooks):
    server, sent = campaign
    server.post("/v1/queues/pause", {"task": server.status(sent)["task"]})
    hooks.release()
    let_another_pass(server, hooks)
    assert topics_of(hooks.attempts).count("all") == 10
    server.post("/v1/queues/resume")
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": SIZE}}


def test_a_brake_on_a_task_holds_all_its_channels_and_no_other_task(api, hooks):
    users = hooked(api, hooks, "a", 3)
    for _ in range(2):
        assert api.post("/v1/queues/pause", {"task": "news"})["brakes"] == [
            {"task": "news", "provider": None}
        ]
    sent = api.send(users=users, channels=BOTH, task="news")
    let_another_pass(api, hooks)
    assert lanes(api) == {("news", "inbox"): (3, True), ("news", "webhook"): (3, True)}
    assert (api.inbox("a-0"), topics_of(hooks.attempts)) == ([], ["bystander"])
    for _ in range(2):
        assert api.post("/v1/queues/resume", {"task": "news"})["brakes"] == []
    assert api.finished(sent)["counts"] == {"inbox": {"delivered": 3}, "webhook": {"dispatched": 3}}
    assert lanes(api) == {}


def test_a_brake_on_a_provider_holds_no_other_channel_and_no_other_app(api, shared_server, hooks):
    api.post("/v1/queues/pause", {"provider": "webhook"})
    sent = api.send(users=hooked(api, hooks, "a", 3), channels=BOTH)
    shared_server.post("/v1/apps", {"name": f"{api.app}-neighbour"})
    neighbour = Api(api.url, app=f"{api.app}-neighbour")
    let_another_pass(neighbour, hooks)
    assert api.status(sent)["counts"] == {"inbox": {"delivered": 3}, "webhook": {"queued": 3}}
    assert [provider(each, "webhook")["state"] for each in (api, neighbour)] == ["paused", "ok"]
    assert neighbour.get("/v1/queues") == {"items": [], "next": None, "brakes": []}
    api.post("/v1/queues/resume", {"provider": "webhook"})
    assert api.finished(sent)["counts"]["webhook"] == {"dispatched": 3}


def test_lifting_a_narrow_brake_leaves_a_wider_one_on(api):
    api.post("/v1/queues/pause")
    api.post("/v1/queues/pause", {"task": "news"})
    assert api.post("/v1/queues/resume", {"task": "news"})["brakes"] == [{"task": None, "provider": None}]


@pytest.mark.parametrize("verb", ["pause", "resume", "cancel"])
def test_an_unknown_provider_is_refused(api, verb):
    response = api.http.post(f"/v1/queues/{verb}", json={"provider": "nonesuch"})
    assert (response.status_code, "`provider`" in response.json()["detail"]) == (422, True)


@pytest.mark.parametrize("size", [3, 1100])
@pytest.mark.parametrize(
    ("scope", "touched", "news", "other"),
    [
        ({"task": "news"}, 1, ("cancelled", "cancelled"), ("delivered", "dispatched")),
        ({"provider": "webhook"}, 2, ("delivered", "cancelled"), ("delivered", "cancelled")),
        ({}, 2, ("cancelled", "cancelled"), ("cancelled", "cancelled")),
    ],
    ids=["task", "provider", "app"],
)
def test_cancelling_ends_what_is_in_scope_and_nothing_else(api, hooks, size, scope, touched, news, other):
    hooked(api, hooks, "a", size)
    api.post("/v1/queues/pause")
    sent = [api.send(topics=["a"], channels=BOTH, task=task) for task in ("news", "other")]
    assert api.post("/v1/queues/cancel", scope) == {"notifications": touched}
    api.post("/v1/queues/cancel", scope)
    api.post("/v1/queues/resume")
    for notification, (inbox, webhook) in zip(sent, (news, other), strict=True):
        assert api.finished(notification)["counts"] == {"inbox": {inbox: size}, "webhook": {webhook: size}}
    assert len(hooks.attempts) == size * (other[1] == "dispatched")


def test_starting_paused_sets_a_brake_that_survives_restarts(launch, hooks):
    server = launch(environment={"TIDINGS_PAUSED": "true"})
    sent = server.send(users=hooked(server, hooks, "a", 2), channels=BOTH, task="news", weight=2)
    server.kill()
    del server.environment["TIDINGS_PAUSED"]
    server.start().post("/v1/apps", {"name": "other"})
    let_another_pass(Api(server.url, app="other"), hooks)
    assert server.status(sent)["counts"] == {"inbox": {"queued": 2}, "webhook": {"queued": 2}}
    assert {(q["paused"], q["weight"], q["age"] > 0) for q in server.items("/v1/queues")} == {(True, 2, True)}
    server.post("/v1/queues/resume")
    assert server.finished(sent)["counts"] == {"inbox": {"delivered": 2}, "webhook": {"dispatched": 2}}


def test_the_ttl_runs_on_under_a_brake(api, hooks):
    api.post("/v1/queues/pause")
    sent = api.deliver(users=hooked(api, hooks, "a", 2), channels=HOOK, ttl=0.2)
    assert (sent["counts"], hooks.attempts) == ({"webhook": {"expired": 2}}, [])


@pytest.mark.parametrize("wait", ["brake", "pause", "rate"])
def test_only_mail_without_a_ttl_is_credited_for_waiting(launch, outside, wait):
    if wait != "brake":
        outside.settings["providers"]["mail"] |= {"rate": "1/day"}
    server = launch(**outside.settings)
    server.load({"id": n, "email": f"{n}@example.com"} for n in range(3))
    if wait == "brake":
        server.post("/v1/queues/pause")
    sent = [server.send(users=[0, 1, 2], channels=["email"], **ttl) for ttl in ({}, {"ttl": 86_400})]
    if wait == "pause":
        for notification in sent:
            server.post(f"/v1/notifications/{notification}/pause")
        del server.settings["providers"]["mail"]["rate"]

    def deadlines():
        return [
            server.sql(f"SELECT max(expires_at) FROM jobs WHERE notification_id = {n}")[0][0] for n in sent
        ]

    patient, strict = deadlines()
    # Credit is given twice a minute, and at each start.
    server.stop()
    server.start()
    eventually(lambda: deadlines()[0] > patient)
    assert deadlines()[1] == strict
