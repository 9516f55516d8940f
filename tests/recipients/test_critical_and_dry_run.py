"""Sign-in codes, and sends that only say what they would do."""

from recipient_world import ASLEEP, HOUR, LIMITED, LUNCH, OFF, SENT, SHOWN

from embedded import in_seconds, names
from tidings.actions import rehearsing

TABLES = (
    "notifications",
    "deliveries",
    "jobs",
    "users",
    "inbox",
    "windows",
    "waiting",
    "collapses",
    "releases",
)


def dry_run(w, path="/v1/notifications", **send):
    before = [w.count(table) for table in TABLES]
    response = w.http.post(path, json={"title": "Hi", "dry_run": True} | send)
    assert response.status_code == 200, response.text
    assert [w.count(table) for table in TABLES] == before
    return response.json()


def test_critical_skips_preferences_quiet_hours_digests_and_limits(world):
    w = world(limits={"per_user": "1/day"})
    w.add("ada")
    w.push("ada")
    w.put("/v1/users/ada", {"quiet_hours": LUNCH})
    w.prefer("ada", channels={"push": False, "email": False})
    send = {"channels": ["push", "email"], "category": "codes", "digest": {"key": "k", "window": HOUR}}
    for _ in range(2):
        assert w.by_channel(w.push("ada", critical=True, **send)) == {"push": SENT, "email": SENT}
    assert w.smtp.received[0].message["List-Unsubscribe"] is None


def test_critical_is_stopped_by_a_hard_bounce_and_not_by_a_complaint(world):
    w = world()
    w.add("ada", "bob")
    w.post("/v1/bounces", {"event": "hard_bounce", "address": "ada@example.com"})
    w.post("/v1/bounces", {"event": "complaint", "address": "bob@example.com"})
    sent = w.push("ada", "bob", critical=True, channels=["email"])
    assert w.outcomes(sent) == {"ada": ("suppressed", "hard_bounce"), "bob": SENT}


def test_critical_names_its_channels_is_high_lasts_900_seconds_and_leaves_no_words(world):
    w = world(retry={"base_delay": HOUR})
    w.add("ada")
    assert "`channels`" in w.refusal(critical=True)
    assert "inbox" in w.refusal(critical=True, channels=["inbox", "push"])
    words = {"title": "Code 424242", "body": "424242", "data": {"code": "424242"}, "critical": True}
    w.apns.fail("*")
    late, gone = w.push("ada", **words), w.push("ada", channels=["email"], html="<b>424242</b>", **words)
    assert w.status(late)["priority"] == "high" and "424242" in w.smtp.received[0].html
    w.wait(840)
    assert w.outcome(late)[0] == "delayed"
    w.wait(60)
    assert w.outcome(late) == ("expired", "ttl")
    for sent in (late, gone):
        assert "424242" not in str(w.status(sent))
        assert w.http.post(f"/v1/notifications/{sent}/retry", json={"expired": True}).status_code == 409
    assert w.count("contents", "content LIKE '%424242%' OR plan LIKE '%424242%'") == 0


def test_a_dry_run_says_who_would_get_what_and_why_not_and_the_send_then_agrees(world):
    w = world(limits={"per_user": "1/hour"})
    w.add("plain", "off", "limited", "muted", "author", topics=["news"])
    w.add("asleep", quiet_hours=LUNCH, topics=["news"])
    w.prefer("off", channels={"push": False})
    w.push("limited", channels=["email"])
    w.put("/v1/topics/news/subscribers/muted", {"muted": True})
    send = {
        "to": {"topics": ["news", "nope"], "users": ["new"]},
        "channels": ["inbox", "push"],
        "actor": "author",
    }

    result = dry_run(w, idempotency_key="k", collapse_key="c", **send)
    assert (result["state"], result["audience"], result["examined"]) == ("dry_run", 7, 7)
    assert "nope" in result["warnings"][0]
    foreseen = {(d["user"], d["channel"]): (d["status"], d["reason"]) for d in result["deliveries"]}
    assert {user: outcome for (user, channel), outcome in foreseen.items() if channel == "push"} == {
        "plain": ("queued", None),
        "off": OFF,
        "limited": LIMITED,
        "muted": ("suppressed", "muted"),
        "author": ("suppressed", "actor"),
        "asleep": ASLEEP,
        "new": ("suppressed", "no_address"),
    }
    assert result["counts"]["inbox"] == {"delivered": 5, "suppressed": 2}
    assert w.apns.attempts == w.inbox("plain") == []

    sent = w.post("/v1/notifications", send | {"title": "Real", "idempotency_key": "k"})["id"]
    w.rest()
    happened = {(d["user"], d["channel"]): (d["status"], d["reason"]) for d in w.deliveries(sent)}
    assert happened == foreseen | {("plain", "push"): SENT}
    w.wait(HOUR + 1)


def test_a_dry_run_renders_looks_ahead_to_send_at_and_covers_posts_and_addresses(world):
    w = world()
    w.add("ada", name="Ada", quiet_hours={"start": "14:00", "end": "16:00"}, topics=["followers:bob"])
    w.put("/v1/templates/hi", {"title": "Hi {{ user.name }}"})
    ada = {"to": {"users": ["ada"]}, "channels": ["inbox", "push"]}
    rendered = dry_run(w, template="hi", title=None, **ada)["deliveries"]
    assert [(d["status"], d["title"]) for d in rendered] == [("delivered", "Hi Ada"), ("queued", "Hi Ada")]
    later = dry_run(w, send_at=in_seconds(3 * HOUR), **ada)["deliveries"][1]
    assert (later["reason"], later["scheduled_for"]) == ("quiet_hours", "2061-01-05T16:00:00Z")
    assert dry_run(w, digest={"key": "k", "window": 60}, **ada)["deliveries"][1]["reason"] == "digest"
    post = dry_run(w, "/v1/posts", id="p", author="bob")
    assert post["counts"] == {"inbox": {"delivered": 1}, "push": {"queued": 1}}
    (letter,) = dry_run(w, to={"addresses": [{"email": "cy@example.com"}]})["deliveries"]
    assert (letter["address"], letter["status"]) == ("cy@example.com", "queued")
    assert w.outcome(w.push("ada", channels=["inbox"])) == SHOWN


def test_a_dry_run_examines_the_start_of_a_large_audience_and_needs_a_full_key(world):
    w = world(fanout={"merge_on_read_above": 0})
    w.add(*names(1300), topics=["all"])
    w.prefer("u1", channels={"push": False, "inbox": False})
    send = {"to": {"topics": ["all"]}, "channels": ["inbox", "push"]}
    result, rest = dry_run(w, **send), rehearsing.EXAMINED - 1
    assert (result["audience"], result["examined"]) == (1300, rehearsing.EXAMINED)
    assert result["counts"] == {
        "inbox": {"delivered": rest, "suppressed": 1},
        "push": {"queued": rest, "suppressed": 1},
    }
    assert w.inbox("u0") == []

    send |= {"title": "Hi", "dry_run": True}
    key = {"Authorization": "Bearer " + w.post("/v1/keys", {"scope": "send"})["key"]}
    assert w.http.post("/v1/notifications", json=send, headers=key).status_code == 403
    (item,) = w.post("/v1/notifications/batch", {"items": [send]})["items"]
    assert "dry_run" in item["error"]["detail"] and w.items("/v1/notifications") == []
