"""Nobody is disturbed at night, wherever they and the server are."""

import time
from collections import Counter

import pytest
from recipient_world import ASLEEP, DAY, HOUR, LUNCH, NIGHT, SENT, SHOWN, moment

from embedded import audited, names, settled
from tidings import clock
from tidings.audience import local_time
from tidings.simulator import ChatSimulator, TwilioSimulator, running


@pytest.fixture
def far_away(monkeypatch):
    """The server's own zone, which must not matter."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Pacific/Kiritimati")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("start", "end", "zone", "now", "until"),
    [
        ("22:00", "07:00", "UTC", "2027-01-05T21:59:59.999Z", None),
        ("22:00", "07:00", "UTC", "2027-01-05T22:00Z", "2027-01-06T07:00Z"),
        ("22:00", "07:00", None, "2027-01-06T06:59:59.999Z", "2027-01-06T07:00Z"),
        ("22:00", "07:00", "UTC", "2027-01-06T07:00Z", None),
        ("13:00", "15:00", "UTC", "2027-01-06T14:00Z", "2027-01-06T15:00Z"),
        ("13:00", "15:00", "UTC", "2027-01-06T23:00Z", None),
        ("22:00", "00:00", "UTC", "2027-01-06T23:00Z", "2027-01-07T00:00Z"),
        ("09:00", "09:00", "UTC", "2027-01-06T09:00Z", None),
        ("22:00", "07:00", "Asia/Kathmandu", "2027-01-05T16:14Z", None),
        ("22:00", "07:00", "Asia/Kathmandu", "2027-01-05T16:15Z", "2027-01-06T01:15Z"),
        # The night is an hour shorter, and then an hour longer.
        ("22:00", "07:00", "America/New_York", "2027-03-14T03:00Z", "2027-03-14T11:00Z"),
        ("22:00", "07:00", "America/New_York", "2027-11-07T02:00Z", "2027-11-07T12:00Z"),
        # The end is skipped, and then comes twice.
        ("22:00", "02:30", "America/New_York", "2027-03-14T06:00Z", "2027-03-14T07:00Z"),
        ("22:00", "01:30", "America/New_York", "2027-11-07T05:15Z", "2027-11-07T05:30Z"),
        ("22:00", "01:30", "America/New_York", "2027-11-07T06:15Z", "2027-11-07T06:30Z"),
        ("22:00", "07:00", "Australia/Lord_Howe", "2027-10-02T12:00Z", "2027-10-02T20:00Z"),
    ],
)
def test_the_end_of_the_window_in_the_users_zone(far_away, start, end, zone, now, until):
    assert local_time.quiet_until(start, end, zone, moment(now)) == (until and moment(until))


def test_they_delay_push_sms_email_and_chat_and_neither_inbox_nor_webhook(far_away, world, outside):
    with running(sms := TwilioSimulator(), chat := ChatSimulator()):
        w = world(providers=outside.settings["providers"] | {"sms": sms.section})
        w.add("ada", phone="+14155550123", timezone="Asia/Kathmandu", quiet_hours=NIGHT)
        w.post("/v1/users/ada/devices", {"platform": "webhook", "url": w.hooks.url("/ada")})
        w.post("/v1/users/ada/devices", chat.device("slack/ada"))
        w.go_to("2061-01-05T17:00Z")
        held = ["push", "email", "sms", "chat"]
        sent = w.push("ada", channels=["inbox", "webhook", *held], priority="high", ttl=60)
        assert w.by_channel(sent) == {"inbox": SHOWN, "webhook": SENT} | dict.fromkeys(held, ASLEEP)
        assert {w.due(sent, channel=channel) for channel in held} == {moment("2061-01-06T01:15Z")}
        assert w.only(sent, channel="push")["attempts"] == []

        w.go_to("2061-01-06T01:14:30Z")
        assert w.apns.attempts == w.smtp.attempts == sms.attempts == chat.attempts == []
        w.wait(30)
        assert w.by_channel(sent) == {"inbox": SHOWN} | dict.fromkeys(["webhook", *held], SENT)
        assert w.only(sent, channel="push")["scheduled_for"] is None
        assert [len(each.received) for each in (w.apns, w.smtp, sms, chat)] == [1] * 4


def test_changing_the_hours_or_the_timezone_reschedules_what_waits(world):
    w = world()
    w.add("ada", "bob", "cy", phones=2, quiet_hours=LUNCH)
    sent = w.push("ada", "bob", "cy")
    w.put("/v1/users/ada", {"quiet_hours": {"start": "11:00", "end": "18:00"}})
    assert w.due(sent, user="ada") == moment("2061-01-05T18:00Z")
    w.load([{"id": "ada", "timezone": "Asia/Kathmandu"}])
    assert w.due(sent, user="ada") == moment("2061-01-05T12:15Z")
    w.put("/v1/users/bob", {"quiet_hours": None})
    w.rest()
    assert w.outcomes(sent) == {"ada": ASLEEP, "bob": SENT, "cy": ASLEEP}
    w.send(users=[{"id": "cy", "timezone": "Asia/Tokyo"}], channels=["inbox"])
    w.go_to("2061-01-05T12:15Z")
    assert settled(w, sent) == {"push": {"dispatched": 3}}
    assert len({push.token for push in w.apns.received}) == len(w.apns.received) == 6


def test_a_retry_that_falls_into_them_waits_and_keeps_its_deadline(world):
    w = world(retry={"base_delay": HOUR})
    w.add("ada", quiet_hours={"start": "12:30", "end": "15:00"})
    w.apns.fail("*", 2)
    patient, hasty = w.push("ada"), w.push("ada", ttl=2 * HOUR)
    w.wait(HOUR)
    assert w.outcome(patient) == w.outcome(hasty) == ASLEEP
    w.wait(2 * HOUR)
    assert (w.outcome(patient), w.outcome(hasty)) == (SENT, ("expired", "ttl"))


def test_what_waits_can_be_paused_cancelled_and_erased_and_its_ttl_starts_in_the_morning(world):
    w = world()
    w.add("ada", "bob", quiet_hours=LUNCH)
    paused, cancelled, shared = (
        w.push("ada", title="Paused"),
        w.push("ada"),
        w.push("ada", "bob", title="Both"),
    )
    lapsed = w.push("ada", ttl=600)
    for notification, action in ((paused, "pause"), (lapsed, "pause"), (cancelled, "cancel")):
        w.post(f"/v1/notifications/{notification}/{action}")
    w.delete("/v1/users/bob")
    w.add("bob")
    w.wait(HOUR + 300)
    assert (w.outcome(cancelled), w.outcome(lapsed)) == (("cancelled", "cancelled"), ASLEEP)
    assert w.status(shared)["counts"] == {"push": {"dispatched": 1, "suppressed": 1}}
    w.post(f"/v1/notifications/{paused}/resume")
    w.wait(DAY)
    assert w.outcome(lapsed) == ("expired", "ttl")
    assert (w.titles("ada"), w.titles("bob")) == (["Both", "Paused"], [])


def test_a_mornings_release_is_paced(world):
    w = world(limits={"release_rate": 0.5})
    w.add(*names(20), quiet_hours=LUNCH, topics=["all"])
    first, second = w.push(topics=["all"]), w.push(*names(10))
    assert {d["scheduled_for"] for n in (first, second) for d in w.deliveries(n)} == {"2061-01-05T13:00:00Z"}
    w.go_to("2061-01-05T13:00Z")
    for _ in range(4):
        gone = len(w.apns.received)
        assert 0 < gone <= 1 + (clock.now() - moment("2061-01-05T13:00Z")) / 2000
        w.wait(15)
    assert audited(w, first) == {"push": {"dispatched": 20}}
    assert audited(w, second) == {"push": {"dispatched": 10}}


def test_a_large_audience_in_many_zones_is_held_and_released_whole(world):
    w = world()
    zones = ["UTC", "Europe/Berlin", "Asia/Tokyo"]
    for number, zone in enumerate(zones):
        w.add(
            *names(400, f"z{number}-"),
            timezone=zone,
            quiet_hours={"start": "11:00", "end": "14:00"},
            topics=["all"],
        )
    sent = w.push(topics=["all"])
    ends = Counter(delivery["scheduled_for"] for delivery in w.deliveries(sent))
    assert ends == {"2061-01-05T14:00:00Z": 400, "2061-01-05T13:00:00Z": 400, None: 400}
    w.wait(HOUR + 60)
    assert audited(w, sent) == {"push": {"dispatched": 800, "delayed": 400}}
    w.wait(HOUR)
    assert settled(w, sent) == {"push": {"dispatched": 1200}}
    assert len({push.token for push in w.apns.received}) == len(w.apns.received)
