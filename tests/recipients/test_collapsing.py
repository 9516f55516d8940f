"""`collapse_key` replaces what is unsent or unread."""

from recipient_world import DAY, HOUR, LUNCH, REPLACED, SENT, SHOWN

from embedded import audited, in_seconds, names

BOTH = ["inbox", "push"]


def test_it_replaces_what_is_unread_and_leaves_what_was_read_or_has_gone(world):
    w = world()
    w.add("ada", "bob", "cy")
    first = w.push("ada", "bob", "cy", title="1-0", channels=BOTH, collapse_key="score")
    w.push("ada", title="Other", channels=BOTH, collapse_key="weather")
    w.post(f"/v1/users/bob/inbox/{first}/read")
    second = w.push("ada", "bob", title="2-0", channels=BOTH, collapse_key="score")
    inboxes = [w.inbox_titles(user) for user in ("ada", "bob", "cy")]
    assert inboxes == [["2-0", "Other"], ["2-0", "1-0"], ["1-0"]]
    assert w.get("/v1/users/ada/inbox")["unread"] == 2
    assert w.outcomes(first, channel="inbox") == {"ada": REPLACED, "bob": SHOWN, "cy": SHOWN}
    assert w.only(first, user="ada", channel="inbox")["successor"] == second
    assert audited(w, first)["push"] == {"dispatched": 3}
    assert w.apns.received[-1].headers["apns-collapse-id"] == "score"


def test_of_one_batch_only_the_last_is_left(world):
    w = world()
    w.add("ada")
    *earlier, _ = w.burst("ada", "1234", channels=BOTH, collapse_key="k")
    assert w.titles("ada") == w.inbox_titles("ada") == ["4"]
    assert [w.by_channel(each) for each in earlier] == [dict.fromkeys(BOTH, REPLACED)] * 3


def test_it_replaces_whatever_keeps_the_earlier_one_waiting(world):
    w = world(limits={"categories": {"scarce": {"per_user": "1/hour"}}}, retry={"base_delay": HOUR})
    w.add("asleep", phones=2, quiet_hours=LUNCH)
    w.add("limited", "gathered", "scheduled", "failing", "paused")
    old = {"title": "Old", "collapse_key": "k"}
    w.push("limited", title="First", category="scarce")
    at_once = [
        w.push("asleep", **old),
        w.push("limited", category="scarce", **old),
        w.push("gathered", digest={"key": "d", "window": HOUR}, **old),
    ]
    w.apns.fail("*")
    in_turn = [w.push("failing", **old), w.push("scheduled", send_at=in_seconds(HOUR), **old)]
    w.post("/v1/queues/pause", {"task": "held"})
    in_turn.append(w.send(users=["paused"], channels=["push"], task="held", **old))
    everyone = ["asleep", "limited", "gathered", "scheduled", "failing", "paused"]
    new = w.send(users=everyone, channels=["push"], title="New", collapse_key="k")
    w.post("/v1/queues/resume", {})
    w.rest()
    assert [w.outcome(each) for each in at_once] == [REPLACED] * 3
    w.wait(2 * HOUR)
    assert {(w.outcome(each), w.only(each)["successor"]) for each in at_once + in_turn} == {(REPLACED, new)}
    assert w.outcomes(new) == dict.fromkeys(everyone, SENT)
    assert "Old" not in [push.payload["aps"]["alert"]["title"] for push in w.apns.received]


def test_a_scheduled_one_replaces_nothing_until_it_starts(world):
    w = world()
    w.add("ada")
    for title, hours in (("In an hour", 1), ("Now", 2)):
        w.push("ada", title=title, channels=BOTH, collapse_key="k", send_at=in_seconds(hours * HOUR))
    w.wait(HOUR)
    w.wait(DAY - HOUR)
    assert (w.titles("ada"), w.inbox_titles("ada")) == (["In an hour", "Now"], ["Now"])


def test_it_works_for_a_topic_that_would_otherwise_be_merged(world):
    w = world(fanout={"merge_on_read_above": 0})
    w.subscribe("match", names(1200))
    first, second = (w.push(topics=["match"], channels=["inbox"], title=t, collapse_key="k") for t in "12")
    assert audited(w, first) == {"inbox": {"suppressed": 1200}}
    assert audited(w, second) == {"inbox": {"delivered": 1200}}
    assert w.inbox_titles("u0") == w.inbox_titles("u1199") == ["2"]
