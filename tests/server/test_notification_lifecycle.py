"""Scheduling, expiry, pausing, cancelling and retrying, and what is decided again before each try."""

import pytest

from embedded import audited, in_seconds, names, settled, with_hooks
from harness import eventually
from tidings.pipeline import reopen
from tidings.simulator.base import ANY

BOTH = ["inbox", "webhook"]
# With this, a retry waits until the test moves the clock.
SLOW_RETRY = {"base_delay": 1000}


def act(api, sent, verb, body=None):
    return api.post(f"/v1/notifications/{sent}/{verb}", body)["state"]


def delayed(api, sent, count):
    eventually(lambda: api.status(sent)["counts"]["webhook"].get("delayed") == count)


def test_a_scheduled_send_goes_to_those_subscribed_when_it_falls_due(embed, hooks):
    api = embed()
    with_hooks(api, hooks, ["early", "late"])
    api.subscribe("news", ["early"])
    sent = api.send(topics=["news"], channels=BOTH, send_at=in_seconds(100), ttl=50)
    assert audited(api, sent) == {channel: {"scheduled": 1} for channel in BOTH}
    assert {d["scheduled_for"] for d in api.deliveries(sent)} == {api.status(sent)["send_at"]}
    assert (act(api, sent, "pause"), act(api, sent, "resume")) == ("paused", "scheduled")
    api.subscribe("news", ["late"])
    assert api.inbox("early") == hooks.attempts == []
    api.pass_time(100)
    assert settled(api, sent) == {"inbox": {"delivered": 2}, "webhook": {"dispatched": 2}}


def test_time_that_the_server_missed_counts_against_the_ttl_but_not_for_the_inbox(embed, hooks):
    api = embed()
    with_hooks(api, hooks, ["ada"])
    sent = api.send(users=["ada"], send_at=in_seconds(100), ttl=50)
    api.pass_time(151)
    assert settled(api, sent) == {"inbox": {"delivered": 1}, "webhook": {"expired": 1}}
    assert (act(api, sent, "retry"), hooks.attempts) == ("done", [])
    assert act(api, sent, "retry", {"expired": True}) == "sending"
    assert settled(api, sent) == {"inbox": {"delivered": 1}, "webhook": {"dispatched": 1}}


def test_a_delivery_that_waits_for_a_retry_expires_at_its_ttl(embed, hooks):
    api = embed(retry=SLOW_RETRY)
    with_hooks(api, hooks, ["ada"])
    hooks.fail("/ada")
    sent = api.send(users=["ada"], channels=["webhook"], ttl=100)
    delayed(api, sent, 1)
    api.pass_time(101)
    assert settled(api, sent) == {"webhook": {"expired": 1}}
    assert api.outcomes(sent) == {"ada": ("expired", "ttl")}


@pytest.mark.parametrize("crowd", [0, 1200], ids=["small", "walked"])
def test_a_paused_send_waits_while_others_pass(embed, hooks, crowd):
    api = embed()
    with_hooks(api, hooks, ["ada"])
    api.post("/v1/queues/pause", {})
    sent = api.send(users=["ada", *names(crowd)])
    assert act(api, sent, "pause") == act(api, sent, "pause") == "paused"
    api.post("/v1/queues/resume", {})
    other = api.deliver(users=["ada"])["id"]
    assert [call.payload["data"]["id"] for call in hooks.received] == [other]
    assert audited(api, sent)["inbox"] == {"queued": crowd + 1}
    act(api, sent, "resume")
    assert settled(api, sent) == {"inbox": {"delivered": crowd + 1}, "webhook": {"dispatched": 1}}
    assert act(api, sent, "pause") == act(api, sent, "cancel") == "done"


@pytest.mark.parametrize("how", ["queued", "paused", "scheduled"])
@pytest.mark.parametrize("size", [3, 1100])
def test_cancelling_ends_every_delivery_and_may_be_repeated(embed, hooks, how, size):
    api = embed()
    with_hooks(api, hooks, names(size), topics=["news"])
    api.post("/v1/queues/pause", {})
    sent = api.send(topics=["news"], channels=BOTH, send_at=in_seconds(100) if how == "scheduled" else None)
    if how == "paused":
        act(api, sent, "pause")
    assert act(api, sent, "cancel") == act(api, sent, "cancel") == act(api, sent, "resume") == "cancelled"
    assert settled(api, sent) == {channel: {"cancelled": size} for channel in BOTH}
    assert api.http.post(f"/v1/notifications/{sent}/retry").status_code == 409
    assert api.inbox("u0") == hooks.attempts == []


def test_cancelling_a_large_scheduled_send_writes_no_rows(embed):
    api = embed()
    api.subscribe("news", names(10_000))
    sent = api.send(topics=["news"], users=["ada"], channels=["inbox"], send_at=in_seconds(100))
    act(api, sent, "cancel")
    assert settled(api, sent) == {"inbox": {"cancelled": 10_001}}
    assert api.count("deliveries") == api.count("inbox") == 0


def test_cancelling_keeps_what_has_gone_and_retracting_empties_the_inbox(embed, hooks):
    api = embed(retry=SLOW_RETRY)
    with_hooks(api, hooks, ["ada", "bob"])
    hooks.fail("/bob")
    sent = api.send(users=["ada", "bob"])
    eventually(lambda: api.status(sent)["counts"]["webhook"] == {"dispatched": 1, "delayed": 1})
    act(api, sent, "cancel")
    assert settled(api, sent) == {"inbox": {"delivered": 2}, "webhook": {"dispatched": 1, "cancelled": 1}}
    assert len(api.inbox("bob")) == 1
    api.delete(f"/v1/notifications/{sent}")
    api.delete(f"/v1/notifications/{sent}")
    assert (api.inbox("bob"), api.get("/v1/users/bob/inbox")["unread"]) == ([], 0)
    assert api.status(sent)["retracted"]


def test_retry_sends_only_the_exhausted_again_under_the_same_id(embed, hooks, monkeypatch):
    monkeypatch.setattr(reopen, "_PAGE", 2)
    monkeypatch.setattr(reopen, "_MOST_SCANNED", 5)
    api, failing = embed(retry={"max_retries": 0}), ["/u0", "/u1", "/u2", "/u19"]
    with_hooks(api, hooks, names(20))
    for path in failing:
        hooks.fail(path)
    sent = api.send(users=names(20), channels=["webhook"])
    assert settled(api, sent) == {"webhook": {"dispatched": 16, "exhausted": 4}}
    act(api, sent, "retry")
    act(api, sent, "retry")
    assert settled(api, sent) == {"webhook": {"dispatched": 20}}
    assert sorted(call.path for call in hooks.attempts[20:]) == sorted(failing)
    assert len({call.id for call in hooks.attempts}) == 20
    assert [a["outcome"] for a in api.deliveries(sent, user="u19")[0]["attempts"]] == ["failed", "accepted"]


@pytest.mark.parametrize("topics", [["news"], ["news", "other"]])
def test_a_change_of_mind_is_honoured_before_a_retry(embed, hooks, topics):
    api, users = embed(retry=SLOW_RETRY), ["muter", "blocker", "leaver", "quiet", "stayer"]
    with_hooks(api, hooks, users, topics=["news"])
    api.put("/v1/topics/other", {})
    hooks.fail(ANY, times=5)
    sent = api.send(topics=topics, actor="bob", channels=["webhook"])
    delayed(api, sent, 5)
    api.put("/v1/topics/news/subscribers/muter", {"muted": True})
    api.put("/v1/users/blocker/blocks/bob")
    api.delete("/v1/topics/news/subscribers/leaver")
    api.put("/v1/topics/news/subscribers/quiet", {"notify": False})
    api.pass_time(1000)
    assert settled(api, sent) == {"webhook": {"dispatched": 1, "suppressed": 4}}
    reasons = ["muted", "blocked", "unsubscribed", "inbox_only", None]
    assert {user: why for user, (_, why) in api.outcomes(sent).items()} == dict(
        zip(users, reasons, strict=True)
    )
    assert [call.path for call in hooks.received] == ["/stayer"]


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_send_accepted_before_an_erasure_reaches_neither_owner_of_the_id(embed, hooks, scheduled):
    api = embed()
    with_hooks(api, hooks, ["ada"])
    api.post("/v1/queues/pause", {})
    sent = api.send(users=["ada"], channels=BOTH, send_at=in_seconds(100) if scheduled else None)
    api.delete("/v1/users/ada")
    with_hooks(api, hooks, ["ada"])
    api.post("/v1/queues/resume", {})
    api.pass_time(100)
    assert settled(api, sent) == {channel: {"suppressed": 1} for channel in BOTH}
    assert {(d["user"], d["reason"]) for d in api.deliveries(sent)} == {(None, "erased")}
    assert api.inbox("ada") == api.items("/v1/users/ada/deliveries") == hooks.attempts == []
