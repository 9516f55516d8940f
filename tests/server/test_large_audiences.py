"""Audiences that are walked a page at a time, and campaigns."""

import pytest

from embedded import audited, names, settled, with_hooks
from harness import eventually
from tidings.pipeline import expander, start

BOTH_PATHS = pytest.mark.parametrize("line", [10_000, 0], ids=["written", "merged"])


@pytest.fixture
def walked_inboxes(monkeypatch):
    """As where `merge_on_read_above` has been raised, without the users that it would take."""
    monkeypatch.setattr(start, "WRITTEN_AT_ONCE", start.SMALL)


@BOTH_PATHS
def test_overlapping_topics_and_named_users_get_it_once_each(embed, hooks, line, walked_inboxes):
    api = embed(fanout={"merge_on_read_above": line})
    users = names(5200)
    api.subscribe("all", users)
    api.subscribe("even", users[:5000:2])
    reachable = users[::100]
    with_hooks(api, hooks, reachable)
    sent = api.send(topics=["all", "even"], users=[*users[::5], "outsider"])
    assert settled(api, sent) == {"inbox": {"delivered": 5201}, "webhook": {"dispatched": 52}}
    assert sorted(call.path[1:] for call in hooks.received) == sorted(reachable)
    assert [len(api.inbox(user)) for user in ("u0", "u1", "u2", "u5199", "outsider")] == [1] * 5


def test_the_audience_is_fixed_at_the_start_less_those_who_leave_before_their_turn(embed, hooks):
    api = embed()
    with_hooks(api, hooks, ["joiner", "leaver", "muter", "stayer"])
    api.subscribe("news", [*names(1500), "leaver", "muter", "stayer"])
    api.post("/v1/queues/pause", {})
    sent = api.send(topics=["news"])
    api.put("/v1/topics/news/subscribers/joiner")
    api.delete("/v1/topics/news/subscribers/leaver")
    api.put("/v1/topics/news/subscribers/muter", {"muted": True})
    api.post("/v1/queues/resume", {})
    assert settled(api, sent) == {
        "inbox": {"delivered": 1501, "suppressed": 1},
        "webhook": {"dispatched": 1, "suppressed": 1},
    }
    assert [call.path for call in hooks.received] == ["/stayer"]
    assert api.inbox("joiner") == api.inbox("leaver") == api.inbox("muter") == []


@pytest.mark.parametrize("crowd", [1, 1500], ids=["small", "walked"])
def test_the_actor_blocks_and_notify_false_each_give_their_reason(api, hooks, crowd):
    api.subscribe("news", names(crowd))
    with_hooks(api, hooks, ["actor", "blocker", "blocked", "quiet", "plain"], topics=["news"])
    api.put("/v1/users/blocker/blocks/actor")
    api.put("/v1/users/actor/blocks/blocked")
    api.put("/v1/topics/news/subscribers/quiet", {"notify": False})
    sent = api.deliver(topics=["news"], actor="actor")["id"]
    left_out = {"actor": ("suppressed", "actor")} | dict.fromkeys(
        ["blocker", "blocked"], ("suppressed", "blocked")
    )
    assert api.outcomes(sent, channel="inbox", status="suppressed") == left_out
    assert api.outcomes(sent, channel="webhook") == left_out | {
        "quiet": ("suppressed", "inbox_only"),
        "plain": ("dispatched", None),
    }
    assert audited(api, sent)["inbox"] == {"delivered": crowd + 2, "suppressed": 3}


def test_a_retraction_hides_every_page_of_a_walk(embed, monkeypatch, walked_inboxes):
    monkeypatch.setattr(expander, "_BATCH", 300)
    api = embed()
    api.subscribe("news", names(1500))
    sent = api.send(topics=["news"])
    assert settled(api, sent) == {"inbox": {"delivered": 1500}}
    assert api.count("arrivals") > 1
    api.post(f"/v1/users/u1499/inbox/{sent}/read")
    api.delete(f"/v1/notifications/{sent}")
    assert api.inbox("u0") == api.inbox("u1499") == []


CAMPAIGN = {"campaign_above": 1000, "shard_size": 500}


def test_each_shard_of_a_campaign_has_a_ttl_of_its_own(embed, hooks):
    api = embed(fanout=CAMPAIGN)
    with_hooks(api, hooks, names(1200), topics=["news"])
    api.post("/v1/queues/pause", {})
    sent = api.send(topics=["news"], channels=["webhook"], ttl=100)
    api.pass_time(101)
    eventually(lambda: "expired" in api.status(sent)["counts"]["webhook"])
    assert audited(api, sent) == {"webhook": {"expired": 500, "queued": 700}}

    status = api.status(sent)
    assert (status["campaign"], status["progress"]["done"], status["progress"]["total"]) == (True, 500, 1200)
    # The 101 seconds under the brake say nothing of the pace.
    assert 0 < status["progress"]["seconds_left"] < 101
    assert api.post(f"/v1/notifications/{sent}/pause")["progress"]["seconds_left"] is None

    api.post(f"/v1/notifications/{sent}/resume")
    api.post("/v1/queues/resume", {})
    assert settled(api, sent) == {"webhook": {"expired": 500, "dispatched": 700}}
    assert sorted(call.path[1:] for call in hooks.received) == sorted(names(1200)[500:])
    assert api.status(sent)["progress"] == {"done": 1200, "total": 1200, "seconds_left": 0}


def test_downtime_counts_against_every_shard_whose_turn_it_covers(embed, hooks):
    api = embed(fanout=CAMPAIGN)
    with_hooks(api, hooks, names(1200), topics=["news", "followers:star"])
    api.post("/v1/queues/pause", {})
    sent = api.send(topics=["news"], channels=["webhook"], ttl=100)
    post = {"id": 1, "author": "star", "title": "Hello", "channels": ["webhook"], "ttl": 200}
    posted = api.post("/v1/posts", post)["id"]
    api.pass_time(250)
    api.post("/v1/queues/resume", {})
    assert settled(api, sent) == {"webhook": {"expired": 1000, "dispatched": 200}}
    assert settled(api, posted) == {"webhook": {"expired": 1200}}


@BOTH_PATHS
def test_thousands_get_their_items_in_order_and_at_once(embed, line):
    api = embed(fanout={"merge_on_read_above": line})
    api.subscribe("news", names(3000))
    for title in "12":
        api.send(topics=["news"], title=title)
    api.send(users=["u2999"], title="3")
    api.put("/v1/topics/news/subscribers/u2999", {"muted": True})
    assert [item["title"] for item in api.inbox("u2999")] == ["3", "2", "1"]


@BOTH_PATHS
def test_joining_while_a_brake_holds_a_send_does_not_bring_it(embed, line):
    api = embed(fanout={"merge_on_read_above": line})
    api.subscribe("news", ["early"])
    api.post("/v1/queues/pause", {})
    sent = api.send(topics=["news"], channels=["inbox"])
    api.subscribe("news", ["late"])
    api.post("/v1/queues/resume", {})
    assert settled(api, sent) == {"inbox": {"delivered": 1}}
    assert (len(api.inbox("early")), api.inbox("late")) == (1, [])


def test_a_campaign_cancelled_midway_gives_the_rest_a_status_and_no_rows(embed):
    api = embed(fanout=CAMPAIGN)
    for prefix in "ab":
        api.subscribe("news", names(5400, prefix))
    api.post("/v1/queues/pause", {"provider": "webhook"})
    sent = api.send(topics=["news"], channels=["webhook"], ttl=100)
    api.pass_time(101)
    eventually(lambda: "suppressed" in api.status(sent)["counts"]["webhook"])
    api.post(f"/v1/notifications/{sent}/cancel")
    assert settled(api, sent) == {"webhook": {"suppressed": 500, "cancelled": 10_300}}
    assert api.count("deliveries") == 500
    assert api.outcomes(sent, user="b5399") == {"b5399": ("cancelled", "cancelled")}
