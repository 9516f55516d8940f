"""What users and the app choose, by channel and by category."""

import json

import pytest
from recipient_world import HOUR, LUNCH, OFF, SENT, SHOWN

from embedded import audited, in_seconds, names, settled
from harness import PUBLIC_URL

ALL = ["inbox", "push", "email"]
NOT_OPTED_IN = "suppressed", "off_by_default"
LEFT = "suppressed", "unsubscribed"


def link(letter):
    return letter.message["List-Unsubscribe"].strip("<>")


def click(server, letter, query=""):
    response = server.http.post(link(letter) + query, headers={"Authorization": ""})
    assert response.status_code == 200
    return response.text


def test_preferences_merge_and_null_takes_a_choice_back(api):
    path = "/v1/users/ada/preferences"
    api.put(path, {"channels": {"email": False}, "categories": {"promo": {"push": False}}})
    both = api.put(path, {"channels": {"sms": False}, "categories": {"promo": {"email": True}}})
    expected = {"email": False, "sms": False}, {"promo": {"email": True, "push": False}}
    assert (both["channels"], both["categories"]) == expected
    assert api.get(path) == both
    rest = api.put(path, {"channels": {"email": None}, "categories": {"promo": None}})
    assert rest == {"channels": {"sms": False}, "categories": {}}


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("users/ada/preferences", {"channels": {"fax": False}}, "channels"),
        ("users/ada/preferences", {"channels": {"push": "no"}}, "channels"),
        ("users/ada/preferences", {"categories": {"": {"push": False}}}, "categories"),
        ("users/ada/preferences", {"categories": dict.fromkeys(names(201))}, "categories"),
        ("categories/promo", {"defaults": {"fax": True}}, "defaults"),
        ("categories/promo", {"lable": "Offers"}, "lable"),
    ],
)
def test_a_bad_choice_is_refused_by_name_and_changes_nothing(api, path, body, named):
    response = api.http.put(f"/v1/{path}", json=body)
    assert (response.status_code, named in response.json()["detail"]) == (422, True)
    assert api.items("/v1/users") == api.items("/v1/categories") == []


def test_categories_are_kept_and_a_user_sees_what_they_get_of_each(api):
    api.put("/v1/preferences", {"channels": {"sms": False}})
    api.put("/v1/categories/promo", {"label": "Offers", "defaults": {"push": False}})
    promo = api.put("/v1/categories/promo", {"defaults": {"chat": False}})
    assert (promo["label"], promo["defaults"]) == ("Offers", {"chat": False, "push": False})
    api.put("/v1/categories/receipts", {"required": True})
    api.put(
        "/v1/users/ada/preferences", {"channels": {"email": False}, "categories": {"promo": {"chat": True}}}
    )
    off = {
        row["name"]: {channel for channel, on in row["channels"].items() if not on}
        for row in api.items("/v1/users/ada/categories")
    }
    assert off == {"promo": {"push", "email", "sms"}, "receipts": set()}
    api.delete("/v1/categories/promo")
    assert [each["name"] for each in api.items("/v1/categories")] == ["receipts"]
    assert api.get("/v1/preferences") == {"channels": {"sms": False}}


def test_the_narrowest_choice_wins_and_the_apps_defaults_lie_beneath(world):
    w = world()
    w.add("plain", "no-push", "no-promo", "only-promo", "keen")
    w.prefer("no-push", channels={"push": False})
    w.prefer("no-promo", categories={"promo": {"push": False}})
    w.prefer("only-promo", channels={"push": False}, categories={"promo": {"push": True}})
    w.prefer("keen", channels={"push": True})

    def outcomes(**fields):
        sent = w.push("plain", "no-push", "no-promo", "only-promo", "keen", **fields)
        settled(w, sent)
        return list(w.outcomes(sent).values())

    assert outcomes() == [SENT, OFF, SENT, OFF, SENT]
    assert outcomes(category="promo") == [SENT, OFF, OFF, SENT, SENT]
    w.put("/v1/preferences", {"channels": {"push": False}})
    assert outcomes() == [NOT_OPTED_IN, OFF, NOT_OPTED_IN, OFF, SENT]
    w.put("/v1/categories/promo", {"defaults": {"push": True}})
    assert outcomes(category="promo") == [SENT, OFF, OFF, SENT, SENT]
    w.put("/v1/categories/promo", {"defaults": {"push": False}})
    assert outcomes(category="promo") == [NOT_OPTED_IN, OFF, OFF, SENT, NOT_OPTED_IN]
    w.put("/v1/categories/promo", {"required": True})
    assert outcomes(category="promo") == [SENT] * 5
    assert len(w.apns.received) == 3 + 3 + 1 + 3 + 1 + 5


def test_a_choice_counts_until_the_moment_of_each_try(world):
    w = world(retry={"base_delay": 600})
    w.add("ada")
    w.put("/v1/users/ada", {"quiet_hours": LUNCH})
    asleep = w.push("ada")
    w.add("bob")
    scheduled = w.push("bob", channels=ALL, send_at=in_seconds(60))
    w.apns.fail("*")
    retried = w.push("bob")
    for user in ("ada", "bob"):
        w.prefer(user, channels={"push": False, "inbox": False})
    w.wait(2 * HOUR)
    assert w.outcome(asleep) == w.outcome(retried) == OFF
    assert w.by_channel(scheduled) == {"inbox": OFF, "push": OFF, "email": SENT}
    assert w.apns.received == w.inbox("bob") == []


@pytest.mark.parametrize("merged", [False, True])
def test_an_inbox_item_is_judged_as_of_its_arrival_whether_written_or_merged(world, merged):
    w = world(fanout={"merge_on_read_above": 0 if merged else 100})
    w.subscribe("news", ["ada", "bob", "cy", "di"])

    def send(title, **fields):
        sent = w.push(topics=["news"], channels=["inbox"], title=title, category="promo", **fields)
        return sent, w.status(sent)["merged"]

    first, was_merged = send("1")
    assert was_merged is merged
    w.prefer("ada", categories={"promo": {"inbox": False}})
    w.load([{"id": "bob", "preferences": {"channels": {"inbox": False}}}])
    second, _ = send("2")
    w.prefer("ada", categories={"promo": None})
    w.prefer("cy", channels={"inbox": False})
    third, _ = send("3")
    w.put("/v1/categories/promo", {"required": True})
    fourth, _ = send("4")
    w.put("/v1/categories/promo", {"required": False, "defaults": {"inbox": False}})
    w.prefer("bob", categories={"promo": {"inbox": True}})
    fifth, _ = send("5")
    w.delete("/v1/categories/promo")

    expected = {
        first: [SHOWN] * 4,
        second: [OFF, OFF, SHOWN, SHOWN],
        third: [SHOWN, OFF, OFF, SHOWN],
        fourth: [SHOWN] * 4,
        fifth: [NOT_OPTED_IN, SHOWN, OFF, NOT_OPTED_IN],
    }
    for _before_and_after_reading in range(2):
        for sent, outcomes in expected.items():
            audited(w, sent)
            assert list(w.outcomes(sent).values()) == outcomes
        inboxes = ["".join(w.inbox_titles(user)) for user in ("ada", "bob", "cy", "di")]
        assert inboxes == ["431", "541", "421", "4321"]


def test_mail_of_a_category_has_a_link_that_ends_that_category_alone(world):
    w = world()
    w.add("ada")
    w.put("/v1/categories/promo", {"label": "<Offers>"})
    w.put("/v1/categories/receipts", {"required": True})
    w.post("/v1/hooks", {"url": w.hooks.url("/events"), "events": ["user"]})

    def mail(user="ada", **fields):
        return w.outcome(w.push(user, channels=["email"], body="Text", html="<p>Text</p>", **fields))

    assert mail() == mail(category="receipts") == mail(category="promo") == SENT
    plain, receipt, offer = w.smtp.received
    assert plain.message["List-Unsubscribe"] is receipt.message["List-Unsubscribe"] is None
    assert link(offer).startswith(PUBLIC_URL) and link(offer) in offer.text and link(offer) in offer.html
    assert "&lt;Offers&gt;" in w.http.get(link(offer)).text
    assert mail(category="promo") == SENT

    assert "&lt;Offers&gt;" in click(w, offer)
    assert w.get("/v1/users/ada/preferences")["categories"] == {"promo": {"email": False}}
    assert (mail(category="promo"), mail(category="news"), mail()) == (OFF, SENT, SENT)
    assert w.outcome(w.push("ada", category="promo")) == SENT
    (entry,) = w.items("/v1/suppressions")
    assert (entry["scope"], entry["category"], entry["reason"]) == ("category", "promo", "unsubscribed")
    (event,) = w.hooks.wait(1)[0].payload["data"]
    assert event["data"].items() >= {"user": "ada", "category": "promo", "reason": "link"}.items()

    w.delete("/v1/users/ada")
    w.load(
        [
            {
                "id": "again",
                "email": "ada@example.com",
                "preferences": {"categories": {"promo": {"email": True}}},
            }
        ]
    )
    assert mail("again", category="promo") == LEFT
    w.prefer("again", categories={"promo": {"email": True}})
    assert mail("again", category="promo") == SENT


def test_a_bare_address_leaves_a_category_and_a_subscriber_may_leave_the_topic_instead(world):
    w = world()
    to = {"addresses": [{"email": "cy@example.com"}]}

    def mail(**fields):
        sent = w.post(
            "/v1/notifications", {"title": "Hi", "channels": ["email"], "category": "promo"} | fields
        )
        w.rest()
        return w.outcome(sent["id"])

    assert mail(to=to) == SENT
    click(w, w.smtp.received[0])
    assert (mail(to=to), mail(to=to, category="news")) == (LEFT, SENT)

    w.add("ada", topics=["news"])
    assert mail(to={"topics": ["news"]}) == SENT
    click(w, w.smtp.received[-1], "?topics=true")
    assert w.items("/v1/users/ada/subscriptions") == []
    assert mail(to={"users": ["ada"]}) == SENT


def test_a_required_category_skips_unsubscribes_and_complaints_but_not_bounces_or_quiet_hours(world):
    w = world()
    w.add("ada", "bob", "cy", "di", topics=["news"])
    w.post("/v1/bounces", {"event": "hard_bounce", "address": "di@example.com"})
    w.put("/v1/categories/terms", {"required": True})
    w.upload("email\nada@example.com\n", **{"as": "unsubscribed"})
    w.post("/v1/bounces", {"event": "complaint", "address": "bob@example.com"})
    w.put("/v1/users/cy", {"quiet_hours": LUNCH})
    sent = w.push(topics=["news"], channels=["email"], category="terms")
    assert list(w.outcomes(sent).values()) == [
        SENT,
        SENT,
        ("delayed", "quiet_hours"),
        ("suppressed", "hard_bounce"),
    ]
    assert w.outcome(w.push("bob", channels=["email"], category="promo")) == ("suppressed", "complaint")
    w.wait(HOUR)
    assert [letter.message["List-Unsubscribe"] for letter in w.smtp.received] == [None] * 3


def test_without_a_public_url_mail_of_a_category_goes_with_no_link(world):
    w = world(public_url=None)
    w.add("ada")
    assert w.outcome(w.push("ada", channels=["email"], category="promo")) == SENT
    assert "unsubscribe" not in w.smtp.received[0].content.decode().lower()


def test_an_import_takes_preferences_and_switches_nothing_back_on_unless_told_to(api):
    path = "/v1/users/ada/preferences"
    chosen = {"channels": {"email": False}, "categories": {"news": {"email": True}, "promo": {"push": False}}}
    api.load([{"id": "ada", "preferences": chosen}])
    everything = {"channels": {"email": True}, "categories": {"promo": {"push": True, "email": True}}}
    for attempt in (everything, {"channels": None, "categories": {"promo": None}}):
        api.load([{"id": "ada", "preferences": attempt}])
        api.send(users=[{"id": "ada", "preferences": attempt}])
        assert api.get(path) == chosen
    api.upload("id,preferences.email,preferences.promo.push,preferences.sms\nada,yes,yes,no\n")
    assert api.get(path) == chosen | {"channels": {"email": False, "sms": False}}
    api.load([{"id": "ada", "preferences": everything}], resubscribe="true")
    assert "false" not in json.dumps(api.get(path)["categories"]) and api.get(path)["channels"]["email"]


def test_a_csv_file_has_a_column_for_each_choice(api):
    header = "Email;Preferences: E-mail;preferences.categories.Big.Deals.push;preferences.channels.sms;Post\n"
    rows = "ada@example.com;No;TRUE;;0\nbob@example.com;;;;\ncy@example.com;maybe;;;\n"
    result = api.upload(header + rows, map="Post:preferences.news.email")
    assert list(result["columns"].values())[1:] == [
        f"preferences.{use}" for use in ("email", "Big.Deals.push", "sms", "news.email")
    ]
    (error,) = result["errors"]
    assert error["line"] == 4 and 'Column "Preferences: E-mail" holds "maybe"' in error["detail"]
    assert api.get("/v1/users/ada@example.com/preferences") == {
        "channels": {"email": False},
        "categories": {"Big.Deals": {"push": True}, "news": {"email": False}},
    }
    assert api.get("/v1/users/bob@example.com/preferences") == {"channels": {}, "categories": {}}
    for unclear in ("preferences.emial", "PREFERENCES.PROMO.EMAIL"):
        file = {"content": f"id,{unclear}\nada,no\n", "headers": {"Content-Type": "text/csv"}}
        response = api.http.post("/v1/users/import", **file)
        assert (response.status_code, unclear in response.json()["detail"]) == (422, True)


def test_a_broadcast_is_counted_at_once_though_some_have_the_inbox_off(world):
    w = world(fanout={"merge_on_read_above": 0})
    w.subscribe("news", ["ada", "bob", "cy", "di", "eve", "flo"])
    for user in ("ada", "bob", "cy", "outsider"):
        w.prefer(user, channels={"inbox": False})
    w.put("/v1/topics/news/subscribers/bob", {"muted": True})
    w.put("/v1/users/cy/blocks/author")
    w.prefer("di", categories={"promo": {"inbox": False}})
    w.prefer("eve", categories={"other": {"inbox": False}})
    send = {"to": {"topics": ["news"]}, "title": "Hi", "channels": ["inbox"], "category": "promo"}
    receipt = w.post("/v1/notifications", send | {"actor": "author"})
    assert receipt["state"] == "done"
    assert audited(w, receipt["id"]) == {"inbox": {"delivered": 2, "suppressed": 4}}
