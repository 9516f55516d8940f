"""A notification's deliveries and a user's timeline: filters, pages, and statuses without rows."""

import pytest

from embedded import in_seconds, names, with_hooks
from tidings.actions import statuses


def timeline(api, user, **query):
    return [
        (d["notification"], d["channel"], d["status"])
        for d in api.items(f"/v1/users/{user}/deliveries", **query)
    ]


@pytest.mark.parametrize("line", [10_000, 0], ids=["written", "merged"])
def test_every_filter_and_page_size_agrees_with_the_whole_list(embed, hooks, monkeypatch, line):
    # A search gives up early, and must be taken up again where it stopped.
    monkeypatch.setattr(statuses, "_SCAN", 2)
    monkeypatch.setattr(statuses, "_MOST_SCANNED", 4)
    api = embed(fanout={"merge_on_read_above": line})
    api.subscribe("news", names(11))
    with_hooks(api, hooks, ["u1", "u10"])
    api.put("/v1/topics/news/subscribers/u9", {"muted": True})
    sent = api.deliver(topics=["news"], channels=["inbox", "webhook"])["id"]
    whole = api.deliveries(sent)
    assert [(d["channel"], d["user"]) for d in whole] == [
        (c, u) for c in ("inbox", "webhook") for u in names(11)
    ]

    filters = [{}, {"user": "u9"}, {"user": "nobody"}, {"channel": "webhook"}, {"channel": "email"}]
    filters += [{"status": status} for status in ("delivered", "dispatched", "suppressed", "expired")]
    for where in [*filters, {"user": "u10", "status": "dispatched", "channel": "webhook"}]:
        expected = [delivery for delivery in whole if where.items() <= delivery.items()]
        for limit in (1, 3, 11):
            assert api.deliveries(sent, limit=limit, **where) == expected


def test_a_timeline_joins_rows_merged_items_and_scheduled_sends(embed, hooks):
    api = embed(fanout={"merge_on_read_above": 0})
    api.subscribe("news", ["bob"])
    for _ in range(4):
        api.send(topics=["news"])
    with_hooks(api, hooks, ["ada"], topics=["news"])
    direct = api.deliver(users=["ada"])["id"]
    merged = api.deliver(topics=["news"], channels=["inbox"])["id"]
    by_name = api.send(users=["ada"], channels=["inbox"], send_at=in_seconds(100))
    by_topic = api.send(topics=["news"], channels=["webhook"], send_at=in_seconds(100))
    api.send(users=["bob"])
    expected = [
        (by_topic, "webhook", "scheduled"),
        (by_name, "inbox", "scheduled"),
        (merged, "inbox", "delivered"),
        (direct, "inbox", "delivered"),
        (direct, "webhook", "dispatched"),
    ]
    for limit in (1, 2, 4, 100):
        assert timeline(api, "ada", limit=limit) == expected
    api.delete("/v1/topics/news/subscribers/ada")
    assert timeline(api, "ada") == expected[1:]


@pytest.mark.parametrize("crowd", [0, 1200], ids=["small", "walked"])
def test_a_timeline_shows_a_send_that_names_the_user_before_their_turn(api, crowd):
    api.put("/v1/users/bob", {})
    api.post("/v1/queues/pause", {})
    sent = api.send(users=["ada", *names(crowd)], channels=["inbox"])
    assert (timeline(api, "ada"), timeline(api, "bob")) == ([(sent, "inbox", "queued")], [])
    api.post("/v1/queues/resume", {})
    api.finished(sent)
    assert timeline(api, "ada") == [(sent, "inbox", "delivered")]


def test_a_timeline_reaches_back_over_days(embed):
    api, sent = embed(), []
    for _ in range(3):
        sent.insert(0, api.deliver(users=["ada"], channels=["webhook"])["id"])
        api.pass_time(86_400)
    assert timeline(api, "ada", limit=1) == [(number, "webhook", "suppressed") for number in sent]
    api.delete("/v1/users/ada")
    assert api.count("deliveries") == 0
