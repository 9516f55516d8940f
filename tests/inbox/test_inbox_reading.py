"""Pages, marks and order, and a reader who is far behind."""

import pytest

from embedded import audited, in_seconds, names
from tidings.pipeline.ledger import Ledger

BOTH_PATHS = pytest.mark.parametrize("line", [10_000, 0], ids=["written", "merged"])


def ids(items):
    return [item["id"] for item in items]


def send_many(api, topics):
    items = [{"to": {"topics": [topic]}, "title": "Hi"} for topic in topics]
    return ids(api.post("/v1/notifications/batch", {"items": items})["items"])


def test_an_item_shows_what_was_sent(api):
    api.subscribe("news", ["ada"])
    fields = {
        "title": "Hi",
        "body": "Grüße",
        "url": "https://example.com/",
        "data": {"a": [1]},
        "actor": "bob",
    }
    sent = api.deliver(topics=["secret", "news"], category="promo", **fields)
    (item,) = api.inbox("ada")
    assert item.pop("created_at") == sent["started_at"]
    assert item == fields | {"id": sent["id"], "topic": "news", "category": "promo", "read": False}
    assert api.get("/v1/users/nobody/inbox").items() >= {"next": None, "unread": 0}.items()
    assert api.inbox("nobody") == []


def test_pages_hold_still_while_new_items_arrive(api):
    sent = [api.send(users=["ada"]) for _ in range(5)]
    first = api.get("/v1/users/ada/inbox", limit=2)
    api.send(users=["ada"])
    rest = api.get("/v1/users/ada/inbox", limit=3, cursor=first["next"])
    assert ids(first["items"] + rest["items"]) == sent[::-1]
    assert (first["unread"], rest["unread"], rest["next"]) == (5, 6, None)


def test_marks_and_deletes_touch_one_users_item_only(api):
    old, new = (api.send(users=["ada", "bob"]) for _ in range(2))
    api.post(f"/v1/users/ada/inbox/{old}/read")
    assert ids(api.inbox("ada", unread=True)) == [new]
    api.post("/v1/users/ada/inbox/read-all")
    api.post(f"/v1/users/ada/inbox/{old}/unread")
    assert ids(api.inbox("ada", unread=True)) == [old]

    api.delete(f"/v1/users/ada/inbox/{old}")
    api.delete(f"/v1/users/ada/inbox/{old}")
    assert api.http.post(f"/v1/users/ada/inbox/{old}/unread").status_code == 404
    assert api.http.post(f"/v1/users/eve/inbox/{new}/read").status_code == 404
    assert (ids(api.inbox("ada")), ids(api.inbox("bob", unread=True))) == ([new], [new, old])
    assert audited(api, old) == {"inbox": {"delivered": 2}}


@BOTH_PATHS
def test_a_scheduled_send_takes_its_place_when_it_arrives(embed, line):
    api = embed(fanout={"merge_on_read_above": line})
    api.subscribe("news", ["ada"])
    scheduled = api.send(topics=["news"], send_at=in_seconds(100))
    meanwhile = api.send(topics=["news"])
    api.post("/v1/users/ada/inbox/read-all")
    api.pass_time(100)
    api.finished(scheduled)
    after = api.send(users=["ada"])
    assert ids(api.inbox("ada")) == [after, scheduled, meanwhile]
    assert ids(api.inbox("ada", unread=True)) == [after, scheduled]


def test_a_merged_send_does_not_overtake_a_written_one_in_its_batch(embed):
    api = embed(fanout={"merge_on_read_above": 1})
    api.subscribe("small", ["ada"])
    api.subscribe("large", ["ada", "bob"])
    sent = send_many(api, ["small", "large"] * 3)
    assert ids(api.inbox("ada")) == sorted(sent, key=int, reverse=True)


@BOTH_PATHS
def test_the_brake_keeps_a_send_out_of_inboxes_until_it_is_lifted(embed, line):
    api = embed(fanout={"merge_on_read_above": line})
    api.subscribe("news", ["ada", "bob"])
    api.post("/v1/queues/pause", {})
    kept, retracted = api.send(topics=["news"]), api.send(topics=["news"])
    api.delete(f"/v1/notifications/{retracted}")
    api.finished(retracted)
    assert (audited(api, kept), api.inbox("ada")) == ({"inbox": {"queued": 2}}, [])
    api.post("/v1/queues/resume", {})
    api.finished(kept)
    assert ids(api.inbox("ada")) == [kept]
    assert audited(api, kept) == {"inbox": {"delivered": 2}}
    assert audited(api, retracted) == {"inbox": {"cancelled": 2}}


def test_users_far_behind_on_a_thousand_topics_miss_nothing(embed):
    api = embed(fanout={"merge_on_read_above": 0})
    topics = names(1000, "topic")
    api.load({"id": user, "topics": topics} for user in ("reader", "leaver", "marker"))
    sent = sorted((number for _ in range(3) for number in send_many(api, topics)), key=int, reverse=True)
    assert api.count("inbox") == 0

    first = api.get("/v1/users/reader/inbox", limit=5)
    assert (ids(first["items"]), first["unread"]) == (sent[:5], 3000)
    api.delete("/v1/topics/topic0/subscribers/leaver")
    api.post("/v1/users/marker/inbox/read-all")
    late = api.send(topics=["topic0"])
    assert ids(api.inbox("reader")) == [late, *sent]
    assert ids(api.inbox("leaver")) == sent
    assert ids(api.inbox("marker", unread=True)) == [late]
    assert api.count("inbox") == 9002


def test_a_bulk_mute_keeps_what_was_published_before_it(embed):
    api = embed(fanout={"merge_on_read_above": 0})
    users = names(700)
    api.subscribe("news", users)
    sent = [api.send(topics=["news"]) for _ in range(4)]
    api.post("/v1/topics/news/subscribers", {"users": users, "muted": True})
    late = api.send(topics=["news"])
    assert ids(api.inbox("u0")) == ids(api.inbox("u699")) == sent[::-1]
    assert api.count("inbox") == 2800
    assert audited(api, sent[0]) == {"inbox": {"delivered": 700}}
    assert audited(api, late) == {"inbox": {"suppressed": 700}}


def test_a_broadcast_to_several_topics_is_counted_as_of_its_publication(embed, monkeypatch):
    api = embed(fanout={"merge_on_read_above": 0})
    api.subscribe("news", ["leaver", "muter", "stayer"])
    api.put("/v1/topics/deals/subscribers/unmuter", {"muted": True})

    def add_job_for_later(*arguments, add_job=Ledger.add_job):
        job = add_job(*arguments)
        job.due_at += 100_000
        return job

    monkeypatch.setattr(Ledger, "add_job", add_job_for_later)
    sent = api.send(topics=["news", "deals"], channels=["inbox"])
    api.delete("/v1/topics/news/subscribers/leaver")
    api.put("/v1/topics/news/subscribers/muter", {"muted": True})
    api.put("/v1/topics/deals/subscribers/unmuter", {"muted": False})
    api.pass_time(100)
    api.finished(sent)
    assert audited(api, sent) == {"inbox": {"delivered": 3, "suppressed": 1}}
    assert api.outcomes(sent, status="suppressed") == {"unmuter": ("suppressed", "muted")}
