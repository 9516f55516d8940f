"""What clients and Twilio report after a send."""

from itertools import permutations
from urllib.parse import parse_qsl

import pytest
from connected import PHONE, attempts, connect, neighbour, only, register, report, suppressions
from problems import refused
from twilio.request_validator import RequestValidator

from embedded import audited, names, with_hooks
from harness import PUBLIC_URL, eventually
from tidings.simulator import Answer, ApnsSimulator, TwilioSimulator


@pytest.fixture
def twilio(api, simulate):
    return connect(api, "sms", simulate(TwilioSimulator()))


def text(api, **fields):
    return api.deliver(users=[{"id": "ada", "phone": PHONE}], channels=["sms"], **fields)["id"]


def call_back(api, callback, **changes):
    request = {"content": callback.body, "headers": callback.headers | {"Authorization": ""}} | changes
    return api.http.post(callback.url.removeprefix(PUBLIC_URL), **request)


def reply(api, twilio, words):
    callback = twilio.incoming(f"{PUBLIC_URL}/v1/receipts/twilio/{api.app}/sms", PHONE, words)
    assert call_back(api, callback).status_code == 204


def test_a_client_reports_with_the_value_that_its_push_carried(api, simulate, certificates):
    apns = connect(api, "ios", simulate(ApnsSimulator(certificates)))
    register(api, "ada", platform="apns", token="aa")
    sent = api.deliver(users=["ada"], channels=["push"])["id"]
    for event, status in [("delivered",) * 2, ("opened",) * 2, ("delivered", "opened"), ("opened",) * 2]:
        assert report(api, apns.received[0].payload["delivery"], event).status_code == 204
        assert audited(api, sent) == {"push": {status: 1}}
    assert [receipt["event"] for receipt in only(api, sent)["receipts"]] == ["delivered", "opened"]
    assert attempts(api, sent) == [("ios", "accepted")]


def test_a_forged_id_changes_nothing_and_any_origin_may_read_each_answer(api, hooks):
    with_hooks(api, hooks, ["ada", "bob"])
    sent = api.deliver(users=["ada", "bob"], channels=["webhook"])["id"]
    ada, bob = (delivery["id"] for delivery in api.deliveries(sent))
    forgeries = [ada[:-17], ada[:-16] + bob[-16:], ada + "\n", "", "é"]
    answers = [report(api, forged, "opened") for forged in forgeries]
    answers += [report(api, ada, "hard_bounce"), api.http.post("/v1/receipts", content="{")]
    for answer, status in zip(answers, [403] * len(forgeries) + [422, 400], strict=True):
        refused(answer, status)
    assert audited(api, sent) == {"webhook": {"dispatched": 2}}
    preflight = api.http.options("/v1/receipts")
    assert (preflight.status_code, preflight.headers["access-control-allow-headers"]) == (204, "content-type")
    for answer in (*answers, preflight, report(api, ada, "opened")):
        assert answer.headers["access-control-allow-origin"] == "*"


def test_a_receipt_that_overtakes_the_workers_record_stands(api, hooks):
    with_hooks(api, hooks, names(40))
    hooks.hang("/u0")
    hooks.script("/u1", Answer(500, hang=True))
    sent = api.send(users=names(40), channels=["webhook"])
    eventually(lambda: hooks.hanging == 2)
    for call in list(hooks.attempts):
        if call.path in ("/u0", "/u1"):
            report(api, call.id, "opened")
    hooks.release()
    api.finished(sent)
    assert audited(api, sent) == {"webhook": {"dispatched": 38, "opened": 2}}
    assert attempts(api, sent, user="u0") == [("webhook", "accepted")]


def test_no_order_of_receipts_moves_a_status_backwards(api, hooks):
    orders = list(permutations(["delivered", "opened", "failed"]))
    with_hooks(api, hooks, names(len(orders)))
    sent = api.deliver(users=names(len(orders)), channels=["webhook"])["id"]
    for delivery, order in zip(api.deliveries(sent), orders, strict=True):
        for event in order * 2:
            api.post("/v1/bounces", {"delivery": delivery["id"], "event": event})
        now = only(api, sent, user=delivery["user"])
        assert (now["status"], len(now["receipts"])) == (
            "undelivered" if order[0] == "failed" else "opened",
            3,
        )
    assert audited(api, sent) == {"webhook": {"opened": 4, "undelivered": 2}}


def test_twilios_callbacks_move_an_sms_on_and_never_back(api, twilio):
    sent = text(api, body="x" * 200)
    assert only(api, sent)["attempts"][0]["reason"] == "2 segments"
    for said, status in [
        ("sent", "dispatched"),
        *((s, "delivered") for s in ("delivered", "sent", "failed")),
    ]:
        assert call_back(api, twilio.status_callback(twilio.received[0], said)).status_code == 204
        assert audited(api, sent) == {"sms": {status: 1}}


def test_only_a_callback_signed_with_this_providers_token_counts(api, twilio, simulate):
    sent, other = text(api), neighbour(api)
    theirs = connect(other, "sms", simulate(TwilioSimulator()))
    (sms,) = twilio.received
    good = twilio.status_callback(sms, "undelivered", 30003)
    refused(call_back(api, good, headers={}), 403, "Signature")
    refused(call_back(api, good, content=good.body.replace(b"30003", b"21211")), 403)
    refused(call_back(api, theirs.status_callback(sms, "delivered")), 403)
    refused(api.http.post(f"/v1/receipts/twilio/{api.app}/webhook", content=good.body), 403)
    sms.fields["StatusCallback"] = good.url.replace(f"/{api.app}/", f"/{other.app}/")
    assert call_back(api, theirs.status_callback(sms, "failed", 21211)).status_code == 204
    assert (only(api, sent)["status"], suppressions(api)) == ("dispatched", set())

    signature = RequestValidator(twilio.auth_token).compute_signature(
        good.url, dict(parse_qsl(good.body.decode()))
    )
    assert call_back(api, good, headers={"X-Twilio-Signature": signature}).status_code == 204
    delivery = only(api, sent)
    assert (delivery["status"], "30003" in delivery["reason"], suppressions(api)) == (
        "undelivered",
        True,
        set(),
    )


def test_stop_holds_until_start_which_lifts_nothing_else(api, twilio):
    reply(api, twilio, " stop ")
    assert (api.outcomes(text(api)), twilio.attempts) == ({"ada": ("suppressed", "stop")}, [])
    reply(api, twilio, "START")
    assert api.outcomes(text(api)) == {"ada": ("dispatched", None)}
    api.put(f"/v1/suppressions/{PHONE}")
    reply(api, twilio, "START")
    assert api.outcomes(text(api)) == {"ada": ("suppressed", "address_suppressed")}


def test_21610_is_a_stop_whether_in_the_answer_or_in_a_callback(api, twilio):
    twilio.script(PHONE, Answer(400, "21610"))
    assert api.outcomes(text(api)) == {"ada": ("suppressed", "stop")}
    assert suppressions(api) == {(PHONE, "all", "stop")}
    reply(api, twilio, "START")
    sent = text(api)
    call_back(api, twilio.status_callback(twilio.received[0], "failed", 21610))
    assert (only(api, sent)["status"], suppressions(api)) == ("undelivered", {(PHONE, "all", "stop")})


def test_a_repeated_callback_does_not_undo_a_start(api, twilio):
    text(api)
    callback = twilio.status_callback(twilio.received[0], "failed", 21610)
    call_back(api, callback)
    reply(api, twilio, "START")
    call_back(api, callback)
    assert suppressions(api) == set()


def test_a_number_that_is_refused_as_unknown_three_times_is_stopped(api, twilio):
    for code in ("30005", "30006", "30005"):
        assert suppressions(api) == set()
        twilio.script(PHONE, Answer(400, code))
        text(api)
    assert suppressions(api) == {(PHONE, "all", "soft_bounces")}


def test_a_receipt_does_not_revive_what_was_refused(api, hooks):
    with_hooks(api, hooks, ["ada"])
    hooks.gone("/ada")
    sent = api.deliver(users=["ada"], channels=["webhook"])["id"]
    report(api, only(api, sent)["id"], "delivered")
    assert audited(api, sent) == {"webhook": {"exhausted": 1}}
