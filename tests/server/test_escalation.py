"""Channels that are used later, for those who have not seen the notification by then."""

from datetime import datetime, timedelta

import pytest
from connected import PHONE, connect, only, person, register, report
from problems import refused

from embedded import audited
from harness import eventually
from tidings.simulator import SmtpSimulator, TwilioSimulator

MAIL_LATER = {"channels": ["email"], "after": 600}
SEEN = ("suppressed", "seen")


@pytest.mark.parametrize("merge_above", [0, 100])
def test_only_those_who_have_not_seen_it_get_the_escalation(embed, simulate, hooks, merge_above):
    server = embed(fanout={"merge_on_read_above": merge_above})
    smtp = connect(server, "mail", simulate(SmtpSimulator()))
    users = ["reads", "reads-all", "deletes", "opens", "receives", "lists", "away"]
    server.load(person(user) | {"topics": ["news"]} for user in users)
    for user in ("opens", "receives"):
        register(server, user, platform="webhook", url=hooks.url(f"/{user}"))
    sent = server.send(topics=["news"], escalate=MAIL_LATER)
    eventually(lambda: server.status(sent)["counts"].get("webhook") == {"dispatched": 2})
    for call in hooks.received:
        assert report(server, call.id, "opened" if call.path == "/opens" else "delivered").status_code == 204
    server.post(f"/v1/users/reads/inbox/{sent}/read")
    server.post("/v1/users/reads-all/inbox/read-all")
    server.delete(f"/v1/users/deletes/inbox/{sent}")
    server.inbox("lists")
    assert (server.status(sent)["merged"], smtp.attempts) == (merge_above == 0, [])

    server.pass_time(600)
    server.finished(sent)
    expected = dict.fromkeys(users[:4], SEEN) | dict.fromkeys(users[4:], ("dispatched", None))
    assert server.outcomes(sent, channel="email") == expected
    assert sorted(m.recipient for m in smtp.received) == sorted(f"{user}@example.com" for user in users[4:])
    assert audited(server, sent)["email"] == {"suppressed": 4, "dispatched": 3}


def test_each_step_has_its_own_time_and_its_own_ttl(embed, simulate):
    server = embed()
    smtp, twilio = connect(server, "mail", simulate(SmtpSimulator())), simulate(TwilioSimulator())
    connect(server, "sms", twilio)
    steps = [MAIL_LATER, {"channels": ["sms"], "after": 1200}]
    sent = server.send(users=[person("ada") | {"phone": PHONE}], escalate=steps, ttl=60)
    server.pass_time(600)
    smtp.wait(1)
    assert only(server, sent, channel="sms")["status"] == "scheduled"
    server.post(f"/v1/users/ada/inbox/{sent}/read")
    server.pass_time(600)
    server.finished(sent)
    assert (server.outcomes(sent, channel="sms"), twilio.attempts) == ({"ada": SEEN}, [])


def test_a_waiting_escalation_is_scheduled_and_can_be_cancelled(api, simulate):
    smtp = connect(api, "mail", simulate(SmtpSimulator()))
    sent = api.send(users=[person("ada")], escalate=MAIL_LATER)
    assert audited(api, sent) == {"inbox": {"delivered": 1}, "email": {"scheduled": 1}}
    due, created = only(api, sent, channel="email")["scheduled_for"], api.status(sent)["created_at"]
    assert datetime.fromisoformat(due) - datetime.fromisoformat(created) == timedelta(minutes=10)
    api.post(f"/v1/notifications/{sent}/cancel")
    api.finished(sent)
    assert (audited(api, sent)["email"], smtp.attempts) == ({"cancelled": 1}, [])


def test_an_escalation_survives_a_crash(launch, simulate):
    server = launch()
    smtp = connect(server, "mail", simulate(SmtpSimulator()))
    smtp.hang("ada@example.com", None)
    sent = server.send(users=[person("ada")], escalate=MAIL_LATER | {"after": 1})
    server.kill()
    smtp.clear_scripts()
    assert server.start().finished(sent)["counts"]["email"] == {"dispatched": 1}


def test_an_escalation_that_cannot_work_is_refused(api):
    for fields, named in [
        ({"channels": ["email"], "escalate": MAIL_LATER}, "twice"),
        ({"escalate": [MAIL_LATER, MAIL_LATER]}, "twice"),
        ({"escalate": {"channels": ["inbox"], "after": 1}}, "inbox"),
        ({"escalate": MAIL_LATER | {"after": 0}}, "after"),
    ]:
        body = {"to": {"users": ["ada"]}, "title": "Hello"} | fields
        refused(api.http.post("/v1/notifications", json=body), 422, named)
