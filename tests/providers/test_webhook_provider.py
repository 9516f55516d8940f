import asyncio

import pytest
import standardwebhooks
from provider_rig import SECRET, Case

from tidings import inputs
from tidings.providers.contract import ACCEPTED, Verdict
from tidings.providers.webhook import Section, Webhook, sign
from tidings.simulator import Answer, WebhookSimulator


def signed_for(simulator, path):
    simulator.secrets[path] = SECRET
    return {"address": simulator.url(path), "secret": SECRET}


CASE = Case(WebhookSimulator, Webhook, Section, "/hooks/{}".format, signed_for)

TABLE = {
    Verdict.ACCEPTED: (200, 201, 202, 204, 299),
    Verdict.GONE: (410,),
    Verdict.REJECTED: (413,),
    Verdict.THROTTLED: (429, 502, 504),
    Verdict.RETRY: (301, 307, 400, 401, 403, 404, 408, 422, 500, 503),
}


@pytest.fixture
async def rig(make_rig):
    return await make_rig("webhook")


def test_the_published_vector():
    signature = sign(SECRET, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_the_reference_library_verifies_what_is_sent(rig):
    recipient = rig.recipient(user='Zoë "z"')
    call = await rig.arrival(recipient, title="Grüße 🎉", url="https://example.com/", data={"a": [1]})
    assert call.id == "d_42_0"
    assert standardwebhooks.Webhook(SECRET).verify(call.body, call.headers) == {
        "type": "notification",
        "timestamp": "2027-01-15T08:00:00Z",
        "data": {
            "id": "42",
            "user": 'Zoë "z"',
            "title": "Grüße 🎉",
            "body": "Come and see.",
            "url": "https://example.com/",
            "data": {"a": [1]},
        },
    }


@pytest.mark.parametrize(
    ("status", "verdict"), [(status, verdict) for verdict, statuses in TABLE.items() for status in statuses]
)
async def test_each_status_has_its_verdict(rig, status, verdict):
    assert (await rig.answered(Answer(status))).verdict is verdict


@pytest.mark.parametrize(
    ("status", "verdict"), [(429, Verdict.THROTTLED), (503, Verdict.THROTTLED), (500, Verdict.RETRY)]
)
async def test_retry_after_is_passed_on(rig, status, verdict):
    outcome = await rig.answered(Answer(status, headers={"retry-after": "90"}))
    assert (outcome.verdict, outcome.retry_after) == (verdict, 90)


async def test_success_needs_only_the_status(rig):
    assert (await rig.answered(Answer(200, "<html>" * 500_000))).verdict is Verdict.ACCEPTED


async def test_a_non_public_address_is_rejected_by_default(rig):
    rig.configure(allow=[])
    outcome = await rig.send()
    assert outcome.verdict is Verdict.REJECTED
    assert "[network] allow" in outcome.reason
    assert rig.simulator.connections == 0


async def test_credentials_in_one_url_are_not_sent_with_the_next(rig):
    with_password = rig.recipient().address.replace("://", "://ada:pass@")
    assert (await rig.arrival(rig.recipient(address=with_password))).headers[
        "authorization"
    ] == "Basic YWRhOnBhc3M="
    assert "authorization" not in (await rig.arrival()).headers


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("https://Example.com", "https://example.com:443"),
        ("http://example.com?to=a@b:1", "http://example.com:80"),
        ("https://ada:p@ss@example.com:8443/a@b", "https://example.com:8443"),
        ("https://ada:pass@example.com/", "https://example.com:443"),
        ("http://[2a00:1::1]/", "http://[2a00:1::1]:80"),
        ("http://[2a00:1::1]:81/", "http://[2a00:1::1]:81"),
    ],
)
async def test_an_origin_is_the_scheme_host_and_port(rig, url, origin):
    assert rig.provider.origin(inputs.web_url("url", url)) == origin


async def test_during_a_rotation_either_secret_verifies(rig):
    newer = "whsec_" + "bmV3" * 8
    call = await rig.arrival(rig.recipient(secret=f"{newer} {SECRET}"))
    for secret in (newer, SECRET):
        assert standardwebhooks.Webhook(secret).verify(call.body, call.headers) == call.payload


async def test_overrides_merge_into_the_body(rig):
    payload = (await rig.arrival(overrides={"type": "launch", "data": {"body": None, "url": None}})).payload
    assert payload["type"] == "launch"
    assert payload["data"] == {"id": "42", "user": "user0", "title": "We are live", "data": {}}


async def test_a_raw_body_is_signed_as_it_stands(rig):
    outcome = asyncio.get_running_loop().create_future()
    rig.provider.send_raw(rig.recipient().address, SECRET, "events_1", b"[1, 2]", outcome.set_result)
    assert await outcome == ACCEPTED
    assert [(call.id, call.body) for call in rig.simulator.received] == [("events_1", b"[1, 2]")]
