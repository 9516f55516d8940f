from urllib.parse import parse_qsl, urlencode

import pytest
from twilio.request_validator import RequestValidator

from tidings.errors import Forbidden
from tidings.providers.contract import Receipt

INCOMING = "https://tidings.example/v1/receipts/twilio/default/main"
NUMBER = "+14155550000"
SETTINGS = "x-twilio-webhooks-signature-settings"
FIELDS = {"MessageStatus": "delivered", "To": NUMBER, "Empty": "", "Odd": "é & 🎉+"}
DELIVERED = [Receipt("delivered", "d_42_0", NUMBER)]


@pytest.fixture
async def rig(make_rig):
    return await make_rig("twilio")


@pytest.fixture
async def sms(rig):
    await rig.send()
    return rig.simulator.received[0]


def read(rig, callback):
    return rig.provider.read_callback(callback.url, callback.headers, callback.body)


async def test_the_published_vector(rig):
    rig.configure(auth_token="12345")
    url, body = "https://example.com/sms/status", b"MessageStatus=delivered&MessageSid=SM123"
    assert rig.provider.read_callback(url, {"x-twilio-signature": "d9LhKafb2PHIO/LB0t/l955DCSI="}, body) == []
    with pytest.raises(Forbidden):
        rig.provider.read_callback(url, {"x-twilio-signature": "e9LhKafb2PHIO/LB0t/l955DCSI="}, body)


@pytest.mark.parametrize(
    ("signed", "seen"),
    [
        ("https://a.example", "https://a.example"),
        ("https://a.example:443", "https://a.example"),
        ("http://a.example:80", "http://a.example"),
        ("https://a.example", "https://a.example:8443"),
        ("https://[2001:db8::1]:8443", "https://[2001:db8::1]:8443"),
    ],
)
async def test_the_twilio_library_signs_what_is_verified(rig, signed, seen):
    path = "/a%2Fb?delivery=d_42_0"
    headers = {
        "x-twilio-signature": RequestValidator(rig.simulator.auth_token).compute_signature(
            signed + path, FIELDS
        )
    }
    assert rig.provider.read_callback(seen + path, headers, urlencode(FIELDS).encode()) == DELIVERED


@pytest.mark.parametrize("algorithm", ["HMAC_SHA1", "HMAC_SHA256"])
async def test_the_twilio_library_signs_with_a_shared_key(rig, algorithm):
    rig.configure(shared_key="shared")
    url = f"{INCOMING}?delivery=d_42_0"
    signature = RequestValidator("shared").compute_signature(url, FIELDS, algorithm)
    headers = {"x-twilio-signature": signature, SETTINGS: f"key=k,algorithm={algorithm}"}
    assert rig.provider.read_callback(url, headers, urlencode(FIELDS).encode()) == DELIVERED


async def test_the_twilio_library_verifies_the_simulator(rig, sms):
    callback = rig.simulator.status_callback(sms, "delivered")
    fields, signature = dict(parse_qsl(callback.body.decode())), callback.headers["x-twilio-signature"]
    assert RequestValidator(rig.simulator.auth_token).validate(callback.url, fields, signature)


async def test_a_shared_key_counts_only_once_it_is_set(rig, sms):
    callback = rig.simulator.status_callback(sms, "delivered", shared_key=True)
    with pytest.raises(Forbidden):
        read(rig, callback)
    rig.configure(shared_key=rig.simulator.shared_key)
    assert read(rig, callback) == DELIVERED


async def test_anything_unsigned_or_changed_is_refused(rig, sms):
    rig.configure(shared_key=rig.simulator.auth_token)
    good = rig.simulator.status_callback(sms, "delivered")
    for url, headers, body in [
        (good.url, {}, good.body),
        (good.url, {"x-twilio-signature": "é"}, good.body),
        (good.url, good.headers | {SETTINGS: "key=k,algorithm=NONE"}, good.body),
        (good.url.replace("d_42_0", "d_42_1"), good.headers, good.body),
        ("nonsense", good.headers, good.body),
        (good.url, good.headers, good.body + b"&ErrorCode=21211"),
        (good.url, good.headers, b"\xff"),
        (good.url, good.headers, b"a=b&" * 1000),
    ]:
        with pytest.raises(Forbidden):
            rig.provider.read_callback(url, headers, body)


async def test_with_no_signing_key_an_empty_one_does_not_pass(rig):
    rig.configure(auth_token=None, api_key="SK1", api_secret="secret")
    headers = {"x-twilio-signature": RequestValidator("").compute_signature(INCOMING, FIELDS)}
    with pytest.raises(Forbidden):
        rig.provider.read_callback(INCOMING, headers, urlencode(FIELDS).encode())


@pytest.mark.parametrize(
    ("status", "code", "events"),
    [
        *((status, None, []) for status in ("accepted", "scheduled", "queued", "sending", "sent")),
        ("delivered", None, ["delivered"]),
        ("read", None, ["opened"]),
        *((status, None, ["failed"]) for status in ("undelivered", "failed", "canceled")),
        *(("failed", code, ["hard_bounce"]) for code in (21211, 21614)),
        *(("undelivered", code, ["soft_bounce"]) for code in (30005, 30006)),
        *(
            ("undelivered", code, ["failed"])
            for code in (30001, 30002, 30003, 30004, 30007, 30008, 30034, 1234)
        ),
        ("failed", 21610, ["failed", "stop"]),
    ],
)
async def test_each_status_has_its_receipts(rig, sms, status, code, events):
    receipts = read(rig, rig.simulator.status_callback(sms, status, code))
    assert [receipt.event for receipt in receipts] == events
    for receipt in receipts:
        assert (receipt.delivery, receipt.address) == ("d_42_0", NUMBER)
        assert str(code or "") in receipt.reason


@pytest.mark.parametrize(
    ("text", "opt_out_type", "events"),
    [
        ("STOP", None, ["stop"]),
        (" Unsubscribe.\n", None, ["stop"]),
        ("start", None, ["start"]),
        ("Arrêt", "STOP", ["stop"]),
        ("Encore", "START", ["start"]),
        ("CANCEL", "HELP", []),
        ("Don't stop", None, []),
        ("", None, []),
    ],
)
async def test_an_incoming_message_may_stop_or_start(rig, text, opt_out_type, events):
    receipts = read(rig, rig.simulator.incoming(INCOMING, NUMBER, text, opt_out_type=opt_out_type))
    assert [(each.event, each.delivery, each.address) for each in receipts] == [
        (event, None, NUMBER) for event in events
    ]
