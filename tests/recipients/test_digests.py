"""Many notifications as one, with none lost and none twice."""

import random
from collections import Counter

import pytest
from recipient_world import (
    ASLEEP,
    DAY,
    DIGESTED,
    GATHERED,
    HOUR,
    LIMITED,
    OFF,
    SENT,
    SHOWN,
    moment,
    person,
)

from embedded import audited, names, settled
from harness import eventually
from tidings import clock
from tidings.audience import local_time
from tidings.pipeline import digests

HOURLY = {"key": "likes", "window": HOUR}


@pytest.mark.parametrize(
    ("at", "zone", "now", "end"),
    [
        ("09:00", None, "2027-01-06T08:59Z", "2027-01-06T09:00Z"),
        ("9:00", "UTC", "2027-01-06T09:00Z", "2027-01-07T09:00Z"),
        ("mon 09:00", "Asia/Kathmandu", "2027-01-06T12:00Z", "2027-01-11T03:15Z"),
        ("Monday 09:00", "UTC", "2027-01-11T09:00Z", "2027-01-18T09:00Z"),
        ("02:30", "America/New_York", "2027-03-14T05:00Z", "2027-03-14T07:00Z"),
        ("01:30", "America/New_York", "2027-11-07T05:45Z", "2027-11-08T06:30Z"),
    ],
)
def test_at_is_the_next_such_time_in_the_users_zone(at, zone, now, end):
    assert local_time.next_time(*local_time.recurring(at), zone, moment(now)) == moment(end)


def test_a_bad_digest_is_refused_by_name(world):
    w = world()
    assert "`window` or `at`" in w.refusal(digest={"key": "k"})
    assert "`window` or `at`" in w.refusal(digest=HOURLY | {"at": "09:00"})
    assert "mon 09:00" in w.refusal(digest={"key": "k", "at": "someday 09:00"})
    assert "inbox" in w.refusal(digest=HOURLY | {"channels": ["inbox"]})
    assert "digest.template" in w.refusal(digest=HOURLY | {"template": "none"})
    assert "to.addresses" in w.refusal(digest=HOURLY, to={"addresses": [{"email": "a@example.com"}]})


def test_a_window_gathers_from_the_first_and_never_holds_the_inbox(world):
    w = world()
    w.add("ada", phones=2)
    send = {"channels": ["inbox", "push", "email"], "digest": HOURLY | {"channels": ["push"]}, "ttl": 60}
    began = clock.now()
    members = [w.push("ada", title="One", **send)]
    w.wait(HOUR / 2)
    members += [w.push("ada", title=title, **send) for title in ("Two", "Three")]
    other = w.push("ada", title="Other", digest={"key": "follows", "window": HOUR})
    for member in members:
        assert w.by_channel(member) == {"inbox": SHOWN, "push": GATHERED, "email": SENT}
    (end,) = {w.due(member, channel="push") for member in members}
    assert 0 <= end - began - HOUR * clock.SECOND < 60 * clock.SECOND

    w.go_to(clock.to_datetime(end).isoformat())
    summary = {"title": "One and 2 more", "body": "- One\n- Two\n- Three"}
    assert w.alerts("ada", 0) == w.alerts("ada", 1) == [summary]
    assert {w.outcome(member, channel="push") for member in members} == {DIGESTED}
    (successor,) = {w.only(member, channel="push")["successor"] for member in members}
    assert (w.outcome(successor), w.apns.received[0].payload["id"]) == (SENT, successor)
    assert w.inbox_titles("ada") == ["Three", "Two", "One"]

    late = w.push("ada", title="Late", body="Alone", **send)
    assert w.due(late, channel="push") >= end + HOUR * clock.SECOND
    w.wait(HOUR)
    assert w.outcome(other) == w.outcome(late, channel="push") == SENT
    assert sorted(w.titles("ada", 1)) == ["Late", "One and 2 more", "Other"]


def test_it_may_end_at_a_time_in_the_users_zone_and_follows_a_move(world):
    w = world()
    w.add("ada", timezone="Europe/Berlin")
    w.add("bob")
    weekly = {"key": "week", "at": "mon 09:00"}
    first, _ = (w.push("ada", "bob", title=title, digest=weekly, channels=["email"]) for title in "AB")
    assert w.due(first, user="ada") == moment("2061-01-10T08:00Z")
    assert w.due(first, user="bob") == moment("2061-01-10T09:00Z")
    w.put("/v1/users/ada", {"timezone": "America/New_York"})
    assert w.due(first, user="ada") == moment("2061-01-10T14:00Z")
    w.go_to("2061-01-10T13:59Z")
    assert [letter.recipient for letter in w.smtp.received] == ["bob@example.com"]
    w.wait(60)
    assert [letter.message["Subject"] for letter in w.smtp.received] == ["A and 1 more"] * 2


def test_its_template_sees_items_and_count_less_what_was_retracted(world):
    w = world()
    w.add("bob")
    likers = ["Eve", "Ada", *names(12)]
    w.load([{"id": name.lower(), "name": name} for name in likers])
    title = "{{ items[0].actor.name }}{% if count > 1 %} and {{ count - 1 }} others{% endif %} liked it"
    body = "{% for item in items %}{{ item.data.n }} {% endfor %}"
    w.put("/v1/templates/like", {"title": title, "body": body, "channels": ["inbox", "push"]})
    send = {"title": None, "template": "like", "digest": HOURLY, "channels": None}
    members = [w.push("bob", actor=name.lower(), data={"n": n}, **send) for n, name in enumerate(likers)]
    w.delete(f"/v1/notifications/{members[0]}")
    w.wait(HOUR)
    assert w.alerts("bob") == [
        {"title": "Ada and 12 others liked it", "body": " ".join(map(str, range(1, 14)))}
    ]
    assert w.inbox_titles("bob")[-1] == "Ada liked it"

    w.put(
        "/v1/templates/roundup",
        {"title": "{{ count }} new: {{ items | map(attribute='title') | join(', ') }}"},
    )
    w.push("bob", title="Only", digest=HOURLY | {"template": "roundup"})
    w.wait(HOUR)
    w.put("/v1/templates/tally", {"title": "{{ count }} likes"})
    w.burst("bob", [None] * 3, template="tally", digest=HOURLY)
    w.wait(HOUR)
    assert w.titles("bob")[1:] == ["1 new: Only", "3 likes"]


def test_an_empty_digest_is_not_sent_even_if_it_empties_while_it_waits_to_go(world):
    w = world()
    w.add("ada", "bob", "cy")
    gone = w.burst("ada", "12", digest=HOURLY)
    for user in ("bob", "cy"):
        w.put(f"/v1/users/{user}", {"quiet_hours": {"start": "12:30", "end": "15:00"}})
    emptied, thinned = w.burst("bob", "12", digest=HOURLY), w.burst("cy", "123", digest=HOURLY)
    for member in gone:
        w.delete(f"/v1/notifications/{member}")
    w.wait(HOUR)
    successor = w.only(emptied[0])["successor"]
    assert w.outcome(successor) == ASLEEP
    for member in (*emptied, thinned[0]):
        w.delete(f"/v1/notifications/{member}")
    w.wait(2 * HOUR)
    assert w.outcome(successor) == ("suppressed", "empty_digest")
    assert [(p.payload["aps"]["alert"]["title"], p.payload["data"]) for p in w.apns.received] == [
        ("2 and 1 more", {"count": 2})
    ]


def test_each_member_is_judged_by_its_own_category_and_topic(world):
    w = world()
    w.add("ada", topics=["news", "noise"], quiet_hours={"start": "12:30", "end": "15:00"})
    send = {"digest": HOURLY, "channels": ["email"]}
    w.push(topics=["news"], title="News", **send)
    muted, off = w.push(topics=["noise"], **send), w.push("ada", category="promo", **send)
    w.put("/v1/categories/receipts", {"required": True})
    w.push("ada", title="Own", category="social", **send)
    w.push("ada", title="Paid", category="receipts", **send)
    w.push("ada", title="Tip", category="tips", **send)
    w.put("/v1/topics/noise/subscribers/ada", {"muted": True})
    w.prefer("ada", categories={"promo": {"email": False}})
    w.wait(HOUR)
    assert (w.outcome(muted), w.outcome(off)) == (("suppressed", "muted"), OFF)
    w.prefer("ada", categories={"tips": {"email": False}})
    w.wait(2 * HOUR)
    (letter,) = w.smtp.received
    assert letter.text.startswith("- News\n- Own\n- Paid\n\n")
    w.http.post(letter.message["List-Unsubscribe"].strip("<>"))
    assert [edge["topic"] for edge in w.items("/v1/users/ada/subscriptions")] == ["noise"]
    assert w.get("/v1/users/ada/preferences")["categories"].keys() == {"promo", "tips", "social"}


def test_a_paused_member_stays_out_until_it_is_resumed_and_a_digest_counts_once_against_a_limit(world):
    w = world(limits={"per_user": "1/day"})
    w.add("ada")
    paused, *_ = w.burst("ada", "123", digest=HOURLY)
    w.post(f"/v1/notifications/{paused}/pause")
    w.wait(HOUR)
    assert (w.titles("ada"), w.outcome(paused)) == (["2 and 1 more"], GATHERED)
    w.post(f"/v1/notifications/{paused}/resume")
    w.wait(2 * HOUR)
    assert w.outcome(paused) == LIMITED
    w.wait(DAY - 2 * HOUR + 1)
    assert w.titles("ada") == ["2 and 1 more", "1"]


def test_a_topic_gets_a_digest_each_and_a_flood_makes_several(world, monkeypatch):
    monkeypatch.setattr(digests, "MOST_MEMBERS", 30)
    w = world()
    w.add(*names(1050), topics=["all"])
    w.add("ada")
    sent = [w.push(topics=["all"], title=title, digest=HOURLY) for title in "AB"]
    w.burst("ada", ["x"] * 70, digest=HOURLY)
    w.wait(HOUR)
    assert [settled(w, each) for each in sent] == [{"push": {"suppressed": 1050}}] * 2
    titles = Counter(push.payload["aps"]["alert"]["title"] for push in w.apns.received)
    assert titles == {"A and 1 more": 1050, "x and 29 more": 2, "x and 9 more": 1}


def test_sigkill_at_the_windows_edges_loses_no_item_and_counts_none_twice(launch, outside):
    chance, server, users = random.Random(3), launch(**outside.settings), names(20)
    server.load([person(user) for user in users])
    server.put(
        "/v1/templates/all",
        {"title": "{{ count }}", "body": "{{ items | map(attribute='title') | join(' ') }}"},
    )
    digest = {"key": "k", "window": 0.03, "template": "all"}
    expected = {}
    for life in range(3):
        heard = len(outside.apns.received) + chance.randrange(30, 80)
        while len(outside.apns.received) < heard:
            title, some = f"{life}-{len(expected)}", chance.sample(users, 8)
            expected[server.send(users=some, title=title, channels=["push"], digest=digest)] = title, some
        server.kill()
        server.start()
    eventually(lambda: server.sql("SELECT count(*) FROM jobs") == [(0,)])

    # What was in flight may come again, under the same id.
    pushes = {push.payload["delivery"]: push for push in outside.apns.received}.values()
    seen = Counter()
    for push in pushes:
        alert, user = push.payload["aps"]["alert"], bytes.fromhex(push.token).decode().partition("/")[0]
        assert int(alert["title"]) == len(alert["body"].split())
        seen.update((title, user) for title in alert["body"].split())
    assert seen == {(title, user): 1 for title, some in expected.values() for user in some}
    for member in chance.sample(sorted(expected), 10):
        assert audited(server, member) == {"push": {"suppressed": 8}}
    assert server.sql("SELECT count(*) FROM waiting") == [(0,)]


def test_a_complaint_leaves_a_digest_its_required_members(world):
    w = world()
    w.add("ada")
    for category in ("receipts", "terms"):
        w.put(f"/v1/categories/{category}", {"required": True})
    w.post("/v1/bounces", {"event": "complaint", "address": "ada@example.com"})
    for category in ("receipts", "promo", "terms"):
        w.push("ada", title=category, category=category, channels=["email"], digest=HOURLY)
    w.wait(HOUR)
    assert [letter.message["Subject"] for letter in w.smtp.received] == ["receipts and 1 more"]


def test_erasure_takes_the_key_of_a_users_own_digest(world):
    w = world()
    w.add("ada")
    digest = {"key": "likes:ada", "window": HOUR, "channels": ["inbox", "push"]}
    sent = w.push("ada", channels=["inbox", "push"], digest=digest)
    assert w.by_channel(sent) == {"inbox": SHOWN, "push": GATHERED}
    w.delete("/v1/users/ada")
    eventually(lambda: w.count("contents", "plan LIKE '%likes:ada%'") == 0)
