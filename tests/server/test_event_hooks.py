"""The events that an app hears of at its hooks."""

import pytest
from connected import PHONE, connect, mail, neighbour, only, person, register, report
from problems import refused
from standardwebhooks import Webhook

from embedded import names
from harness import PUBLIC_URL, eventually
from tidings.simulator import ANY, Answer, SmtpSimulator, TwilioSimulator, WebhookSimulator


@pytest.fixture
def listener(simulate):
    return simulate(WebhookSimulator())


def listen(api, listener, path="/events", **fields):
    return api.post("/v1/hooks", {"url": listener.url(path)} | fields)


def heard(api, listener, path="/events"):
    """All events, once none is waiting."""
    eventually(lambda: not waiting(api))
    return [event for call in listener.received if call.path == path for event in call.payload["data"]]


def waiting(api):
    return sum(lane["backlog"] for lane in api.items("/v1/queues") if lane["provider"] == "events")


def test_each_step_of_a_delivery_is_told_once_and_in_order(api, listener, hooks):
    hook = listen(api, listener)
    register(api, "ada", platform="webhook", url=hooks.url("/ada"))
    hooks.fail("/ada")
    sent = api.deliver(users=["ada"], channels=["webhook"])["id"]
    delivery = only(api, sent)["id"]
    for event in ("delivered", "opened") * 2:
        report(api, delivery, event)
    data = {"notification": sent, "delivery": delivery, "channel": "webhook", "user": "ada"}
    assert [(event["type"], event["data"]) for event in heard(api, listener)] == [
        (f"delivery.{status}", data | {"address": None, "reason": None})
        for status in ("dispatched", "delivered", "opened")
    ]
    for call in listener.received:
        assert Webhook(hook["secret"]).verify(call.body, call.headers)["type"] == "events"


def test_each_ending_is_told_with_its_reason(api, listener, hooks, simulate):
    listen(api, listener)
    connect(api, "mail", simulate(SmtpSimulator()))
    device = register(api, "ada", platform="webhook", url=hooks.url("/ada"))["id"]
    bare = api.finished(
        api.post("/v1/notifications", {"to": {"addresses": [{"email": "cy@example.com"}]}, "title": "Hi"})[
            "id"
        ]
    )
    api.post("/v1/bounces", {"event": "failed", "delivery": only(api, bare["id"])["id"], "reason": "Full"})
    api.post("/v1/queues/pause", {"provider": "webhook"})
    api.deliver(users=["ada"], channels=["webhook"], ttl=0.01)
    cancelled = api.send(users=["ada"], channels=["webhook"])
    api.finished(api.post(f"/v1/notifications/{cancelled}/cancel")["id"])
    api.post("/v1/queues/resume", {"provider": "webhook"})
    hooks.gone("/ada")
    for _ in range(2):
        api.deliver(users=["ada"], channels=["webhook"])

    events, gone = heard(api, listener), "HTTP 410: the endpoint is gone"
    assert [(e["type"], e["data"]["user"] or e["data"]["address"], e["data"]["reason"]) for e in events] == [
        ("delivery.dispatched", "cy@example.com", None),
        ("delivery.undelivered", "cy@example.com", "Full"),
        ("delivery.expired", "ada", "ttl"),
        ("delivery.cancelled", "ada", "cancelled"),
        ("device.disabled", "ada", gone),
        ("delivery.exhausted", "ada", gone),
        ("delivery.suppressed", "ada", "device_disabled"),
    ]
    assert events[4]["data"]["device"] == device


def test_each_way_of_unsubscribing_is_told_once(api, listener, simulate):
    listen(api, listener, events=["user"])
    smtp = connect(api, "mail", simulate(SmtpSimulator()))
    api.load([person("ada") | {"topics": ["news", "offers"]}])
    sent = api.deliver(topics=["news"], channels=["email"])["id"]
    link = smtp.received[0].message["list-unsubscribe"].strip("<>").removeprefix(PUBLIC_URL)
    for _ in range(2):
        api.http.post(link, data={"List-Unsubscribe": "One-Click"})
        api.delete("/v1/topics/offers/subscribers/ada")
        api.post("/v1/bounces", {"event": "complaint", "delivery": only(api, sent)["id"]})
    assert [event["data"] for event in heard(api, listener)] == [
        {"user": "ada", "topic": "news", "address": None, "reason": "link"},
        {"user": "ada", "topic": "offers", "address": None, "reason": "api"},
        {"user": "ada", "topic": None, "address": "ada@example.com", "reason": "complaint"},
    ]


def test_a_stop_that_twilios_answer_reveals_is_told(api, listener, simulate):
    listen(api, listener, events=["user"])
    connect(api, "sms", simulate(TwilioSimulator())).script(PHONE, Answer(400, "21610"))
    api.deliver(users=[{"id": "ada", "phone": PHONE}], channels=["sms"])
    assert [event["data"] for event in heard(api, listener)] == [
        {"user": "ada", "topic": None, "address": PHONE, "reason": "stop"}
    ]


def test_a_hook_hears_only_what_it_asked_for_and_only_of_its_own_app(api, listener):
    other = neighbour(api)
    hook = listen(api, listener, events=["delivery.suppressed"])
    listen(other, listener, "/theirs")
    api.deliver(users=["ada"], channels=["inbox", "sms"])
    assert [(e["type"], e["data"]["channel"]) for e in heard(api, listener)] == [
        ("delivery.suppressed", "sms")
    ]
    assert heard(other, listener, "/theirs") == []
    refused(other.http.delete(f"/v1/hooks/{hook['id']}"), 404)
    refused(other.http.post(f"/v1/hooks/{hook['id']}/rotate"), 404)
    refused(
        api.http.post("/v1/hooks", json={"url": listener.url(), "events": ["delivery.read"]}), 422, "events"
    )


def test_events_gather_into_batches_behind_a_slow_hook_which_holds_up_nothing(api, listener):
    listen(api, listener, "/slow")
    listen(api, listener)
    listener.hang("/slow")
    api.deliver(users=["first"])
    eventually(lambda: listener.hanging)
    for part in range(12):
        api.deliver(users=names(100, f"{part}-"))
    eventually(lambda: sum(len(call.payload["data"]) for call in listener.received) == 1201)
    listener.release()
    events = heard(api, listener, "/slow")
    assert len({event["id"] for event in events}) == len({event["data"]["user"] for event in events}) == 1201
    assert [len(c.payload["data"]) for c in listener.received if c.path == "/slow"] == [1, 500, 500, 200]


def test_a_batch_is_the_same_on_every_try_and_after_a_crash(launch, listener):
    server = launch()
    listen(server, listener)
    listener.fail(ANY, 2)
    listener.hang(ANY)
    server.deliver(users=["ada"])
    eventually(lambda: listener.hanging)
    server.deliver(users=["bob"])
    server.kill()
    server.start()
    assert [event["data"]["user"] for event in heard(server, listener)] == ["ada", "bob"]
    assert len({(call.id, call.body) for call in listener.attempts[:4]}) == 1


def test_a_failing_hook_shows_its_error_causes_no_events_and_takes_its_own_along_when_deleted(api, listener):
    hook = listen(api, listener, "/down")
    listen(api, listener)
    listener.throttle("/down", None, retry_after=300)
    api.deliver(users=["ada"])
    assert "429" in eventually(lambda: api.items("/v1/hooks")[0]["last_error"])
    api.deliver(users=names(600))
    assert "secret" not in str(api.items("/v1/hooks"))
    api.delete(f"/v1/hooks/{hook['id']}")
    assert [event["type"] for event in heard(api, listener)] == ["delivery.delivered"] * 601
    assert sum(call.path == "/down" for call in listener.attempts) == 1


def test_a_hook_that_answers_410_is_disabled_and_its_events_are_dropped(api, listener):
    assert listen(api, listener)["active"]
    listener.gone("/events")
    for people in (names(600), ["ada"]):
        api.deliver(users=people)
        assert heard(api, listener) == []
    (hook,) = api.items("/v1/hooks")
    assert (hook["active"], "410" in hook["last_error"], len(listener.attempts)) == (False, True, 1)


def test_a_brake_on_events_holds_them_back(api, listener):
    listen(api, listener)
    api.post("/v1/queues/pause", {"provider": "events"})
    mail(api, "ada")
    assert (waiting(api), listener.attempts) == (1, [])
    api.post("/v1/queues/resume", {"provider": "events"})
    assert len(heard(api, listener)) == 1


def test_a_hooks_old_secret_signs_for_its_grace(api, listener):
    hook = listen(api, listener)
    secrets = [hook["secret"]]
    for count, (grace, signing) in enumerate([(60, 2), (0, 1)], 1):
        secrets.append(api.post(f"/v1/hooks/{hook['id']}/rotate", {"grace": grace})["secret"])
        api.deliver(users=["ada"])
        call = listener.wait(count)[-1]
        assert len(call.headers["webhook-signature"].split()) == signing
        for secret in secrets[-signing:]:
            Webhook(secret).verify(call.body, call.headers)
