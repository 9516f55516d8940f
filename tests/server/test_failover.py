"""Providers that fail: the alarm, the fallback, and what goes on meanwhile."""

import uuid

from connected import PHONE, alarms, attempts, connect, mail, person, register
from senders import provider

from embedded import audited, names
from harness import eventually
from tidings.simulator import (
    ANY,
    Answer,
    OneSignalSimulator,
    SmtpSimulator,
    TwilioSimulator,
    WebhookSimulator,
)


def state(api, name):
    return provider(api, name)["state"]


def with_fallback(server, simulate):
    spare = connect(server, "spare", simulate(SmtpSimulator()))
    return connect(server, "main", simulate(SmtpSimulator()), fallback="spare"), spare


def test_wrong_credentials_raise_one_alarm_and_spend_no_retries(launch, simulate):
    server = launch(retry={"base_delay": 0.02, "max_retries": 0})
    twilio = connect(server, "sms", simulate(TwilioSimulator()), auth_token="0" * 32)
    sent = server.send(
        users=[{"id": f"u{n}", "phone": f"{PHONE[:-1]}{n}"} for n in range(5)], channels=["sms"]
    )
    twilio.wait(6, attempts=True)  # The last is a probe.
    assert (state(server, "sms"), server.status(sent)["state"]) == ("down", "sending")
    assert "20003" in provider(server, "sms")["last_error"]

    connect(server, "sms", twilio)
    assert server.finished(sent)["counts"] == {"sms": {"dispatched": 5}}
    (alarm,) = alarms(server)
    assert '"provider":"sms"' in alarm
    assert (state(server, "sms"), server.items("/v1/suppressions")) == ("ok", [])


def test_one_recipients_refusal_pauses_nothing(api, simulate):
    smtp = connect(api, "mail", simulate(SmtpSimulator()))
    smtp.script("ada@example.com", Answer(550, "5.7.1 Refused by policy"), None)
    smtp.fail("bob@example.com", None)
    for _ in range(3):
        assert audited(api, mail(api, "ada", "bob")) == {"email": {"exhausted": 2}}
    assert (state(api, "mail"), api.items("/v1/suppressions")) == ("ok", [])


def test_a_fallback_takes_even_a_single_message_and_hands_back_after_recovery(launch, simulate):
    server = launch(retry={"base_delay": 600})
    main, spare = with_fallback(server, simulate)
    main.run(main.stop())
    assert attempts(server, mail(server, "ada")) == [("main", "unreachable"), ("spare", "accepted")]
    assert audited(server, mail(server, *names(150))) == {"email": {"dispatched": 150}}
    assert (len(spare.received), state(server, "main")) == (151, "down")

    main.run(main.start())
    eventually(lambda: attempts(server, mail(server, "ada")) == [("main", "accepted")])
    before = len(spare.received)
    mail(server, *names(20))
    assert (len(main.received), len(spare.received), state(server, "main")) == (21, before, "ok")
    assert ["fallback takes over" in line for line in alarms(server)] == [True]


def test_a_provider_that_only_answers_with_errors_fails_over_and_either_brake_holds_the_fallback(
    launch, simulate
):
    server = launch()
    main, spare = with_fallback(server, simulate)
    main.fail(ANY, None)
    sent = mail(server, "ada", "eve")
    assert {(d["status"], d["attempts"][-1]["provider"]) for d in server.deliveries(sent)} == {
        ("dispatched", "spare")
    }

    for count, braked in enumerate(("main", "spare"), 1):
        server.post("/v1/queues/pause", {"provider": braked})
        probes, held = len(main.attempts), server.send(users=[person("bob")], channels=["email"])
        if braked == "spare":
            main.wait(probes + 1, attempts=True)
        else:
            assert attempts(server, mail(server, "cy", via={"email": "spare"})) == [("spare", "accepted")]
        assert sum(m.recipient == "bob@example.com" for m in spare.attempts) == count - 1
        server.post("/v1/queues/resume", {"provider": braked})
        server.finished(held)
        assert attempts(server, held)[-1] == ("spare", "accepted")


def test_one_greylisted_recipient_fails_nothing_over(launch, simulate):
    server = launch()
    main, spare = with_fallback(server, simulate)
    main.fail("ada@example.com", 3)
    assert attempts(server, mail(server, "ada")) == [("main", "failed")] * 3 + [("main", "accepted")]
    assert spare.attempts == []


def test_others_go_on_while_a_provider_is_down_and_its_backlog_then_drains(launch, simulate, outside):
    server, down = launch(**outside.settings), simulate(OneSignalSimulator())
    connect(server, "signal", down, rate=100_000)
    down.run(down.stop())
    ours = [{"platform": "apns", "token": f"aa{n:04x}"} for n in range(700)]
    theirs = [{"platform": "onesignal", "token": str(uuid.uuid4())} for _ in ours]
    mixed = [device for pair in zip(ours, theirs, strict=True) for device in pair]
    server.load({"id": f"u{n}", "topics": ["news"], "devices": [d]} for n, d in enumerate(mixed))
    sent = server.send(topics=["news"], channels=["push"])
    outside.apns.wait(700)
    eventually(lambda: state(server, "signal") == "down")
    assert server.outcomes(mail(server, "ada")) == {"ada": ("dispatched", None)}

    down.run(down.start())
    server.finished(sent)
    assert audited(server, sent) == {"push": {"dispatched": 1400}}
    assert sorted(push.token for push in down.received) == sorted(device["token"] for device in theirs)


def test_one_users_hanging_endpoints_take_a_quarter_of_the_slots(api, simulate, hooks):
    api.put("/v1/providers/narrow", {"type": "webhook", "concurrency": 20})
    origins = [simulate(WebhookSimulator()) for _ in range(4)]
    for origin in origins:
        origin.hang(ANY, None)
        for number in range(8):
            register(api, "eve", platform="webhook", url=origin.url(f"/{number}"))
    assert_bounded(api, hooks, origins, ["eve"], slots=5, requests=32)


def test_one_hanging_origin_takes_half_of_the_slots(api, simulate, hooks):
    api.put("/v1/providers/narrow", {"type": "webhook", "concurrency": 20})
    origin = simulate(WebhookSimulator())
    origin.hang(ANY, None)
    api.load({"id": n, "devices": [{"platform": "webhook", "url": origin.url(f"/{n}")}]} for n in names(60))
    assert_bounded(api, hooks, [origin], names(60), slots=10, requests=60)


def assert_bounded(api, hooks, origins, users, *, slots, requests):
    stuck = api.send(users=users, channels=["webhook"])
    eventually(lambda: sum(origin.hanging for origin in origins) >= slots)
    register(api, "ada", platform="webhook", url=hooks.url("/ada"))
    assert api.deliver(users=["ada"], channels=["webhook"])["counts"] == {"webhook": {"dispatched": 1}}
    assert sum(origin.hanging for origin in origins) == slots

    for origin in origins:
        origin.clear_scripts()
        origin.release()
    api.finished(stuck)
    assert sum(len(origin.received) for origin in origins) == requests
