"""One send on every channel, and what its options become on the wire."""

import base64
import json
import uuid

import pytest
from connected import PHONE, attempts, connect, mail, only, person, register, section_of
from problems import refused

from embedded import audited
from tidings import clock
from tidings.actions import retention
from tidings.simulator import (
    ApnsSimulator,
    ChatSimulator,
    FcmSimulator,
    OneSignalSimulator,
    SmtpSimulator,
    TwilioSimulator,
    WebPushSimulator,
)

CHANNELS = ["inbox", "push", "email", "sms", "webhook", "chat"]
ROOMS = [f"{service}/ada" for service in ("slack", "discord", "telegram", "teams", "ntfy")]
PDF = b"%PDF-1.7 " + bytes(range(256))
ATTACHED = [{"filename": "receipt.pdf", "content": base64.b64encode(PDF).decode()}]


@pytest.fixture
def everywhere(api, simulate, certificates, hooks):
    """Ada has an address with each of these."""

    class Everywhere:
        apns = connect(api, "ios", simulate(ApnsSimulator(certificates)))
        fcm = connect(api, "android", simulate(FcmSimulator(certificates)))
        onesignal = connect(api, "signal", simulate(OneSignalSimulator()))
        twilio = connect(api, "sms", simulate(TwilioSimulator()))
        smtp = connect(api, "mail", simulate(SmtpSimulator()))
        webpush, chat, webhook = simulate(WebPushSimulator()), simulate(ChatSimulator()), hooks

    to = Everywhere
    to.webpush.vapid_key, to.chat.tokens["ada"] = api.get("/v1/webpush/key")["public_key"], "tk_private"
    api.put("/v1/users/ada", {"email": "ada@example.com", "phone": "+1 (415) 555-0123"})
    register(api, "ada", platform="apns", token="ab" * 32)
    register(api, "ada", platform="fcm", token="android:token")
    register(api, "ada", platform="onesignal", token=str(uuid.uuid4()))
    register(api, "ada", platform="webpush", **to.webpush.subscribe("/ada"))
    hooks.secrets["/ada"] = register(api, "ada", platform="webhook", url=hooks.url("/ada"))["secret"]
    for room in ROOMS:
        register(api, "ada", **to.chat.device(room))
    yield to
    for simulator in (to.apns, to.fcm, to.onesignal, to.twilio, to.smtp, to.webpush, to.chat, hooks):
        assert simulator.violations == []


def test_one_send_reaches_every_service(api, everywhere):
    to, sent = (
        everywhere,
        api.deliver(users=["ada"], channels=CHANNELS, body="World", data={"order": 7})["id"],
    )
    assert audited(api, sent) == {c: {"delivered" if c == "inbox" else "dispatched": 1} for c in CHANNELS}
    assert sorted(attempts(api, sent, channel="push")) == [
        (name, "accepted") for name in ("android", "ios", "signal", "webpush")
    ]
    carried = {"id": sent, "delivery": only(api, sent, channel="push")["id"], "data": {"order": 7}}
    android = to.fcm.received[0].message["data"]
    for payload in (
        to.apns.received[0].payload,
        android | {"data": json.loads(android["data"])},
        to.webpush.received[0].payload,
        to.onesignal.received[0].payload["data"],
    ):
        assert {key: payload[key] for key in carried} == carried
    assert [(sms.to, sms.text) for sms in to.twilio.received] == [(PHONE, "Hello\nWorld")]
    assert [(m.recipient, m.message["subject"]) for m in to.smtp.received] == [("ada@example.com", "Hello")]
    assert [call.payload["data"]["body"] for call in to.webhook.received] == ["World"]
    assert sorted(f"{post.service}/{post.room}" for post in to.chat.received) == sorted(ROOMS)


def test_options_and_overrides_reach_the_wire(api, everywhere):
    to, image = everywhere, "https://example.com/a.png"
    overrides = {
        "ios": {"aps": {"thread-id": "orders"}},
        "apns": {"unused": "a provider's name comes before its type"},
        "fcm": {"android": {"direct_boot_ok": True}},
        "webpush": {"renotify": True},
        "smtp": {"X-Campaign": "spring"},
        "twilio": {"SmartEncoded": True},
        "chat": {"discord": {"username": "Shop"}},
    }
    options = {"collapse_key": "score", "badge": 3, "sound": "bell", "image": image, "ttl": 600}
    options |= {"priority": "low", "reply_to": "help@example.com", "overrides": overrides}
    api.deliver(users=["ada"], channels=CHANNELS, **options)

    (push,), android, (letter,) = to.apns.received, to.fcm.received[0].message["android"], to.smtp.received
    aps = {
        "alert": {"title": "Hello"},
        "badge": 3,
        "sound": "bell",
        "mutable-content": 1,
        "thread-id": "orders",
    }
    assert (push.payload["aps"], push.payload["image"], "unused" in push.payload) == (aps, image, False)
    assert (push.headers["apns-collapse-id"], push.headers["apns-priority"]) == ("score", "5")
    assert (android["collapse_key"], android["priority"], android["direct_boot_ok"]) == (
        "score",
        "normal",
        True,
    )
    assert 500 < int(android["ttl"][:-1]) <= 600
    (browser,) = to.webpush.received
    assert (browser.payload["tag"], browser.payload["renotify"], browser.headers["urgency"]) == (
        "score",
        True,
        "low",
    )
    assert to.onesignal.received[0].payload["big_picture"] == image
    assert (letter.message["x-campaign"], letter.message["reply-to"]) == ("spring", "help@example.com")
    assert to.twilio.received[0].fields["SmartEncoded"] == "true"
    assert [post.service for post in to.chat.received if post.payload.get("username") == "Shop"] == [
        "discord"
    ]


def test_long_text_is_cut_for_each_service_and_never_refused(api, everywhere):
    sent = api.deliver(users=["ada"], channels=CHANNELS[1:], title="é" * 500, body="🎉" * 16_000)["id"]
    assert {a["outcome"] for d in api.deliveries(sent) for a in d["attempts"]} == {"accepted"}
    assert everywhere.apns.received[0].payload["aps"]["alert"]["body"].endswith("🎉…")


def test_a_silent_push_shows_nothing(api, everywhere):
    api.deliver(users=["ada"], channels=["push"], silent=True)
    assert everywhere.apns.received[0].payload["aps"] == {"content-available": 1}
    assert "notification" not in everywhere.fcm.received[0].message
    assert everywhere.webpush.received[0].payload["silent"] is True


def test_bad_options_are_refused_at_accept(api, simulate):
    connect(api, "mail", simulate(SmtpSimulator()))
    for fields, *named in [
        ({"overrides": {"smtp": {"Bcc": "eve@example.com"}}}, "overrides.smtp", "Bcc"),
        ({"overrides": {"mail": {"X-Note": "a\r\nBcc: eve@example.com"}}}, "overrides.mail", "one line"),
        ({"overrides": {"chat": {"username": "Shop"}}}, "overrides.chat", "discord"),
        ({"overrides": {"chat": {"discord": "Shop"}}}, "overrides.chat"),
        ({"overrides": {"pigeon": {}}}, "overrides.pigeon"),
        ({"via": {"email": "bulk"}}, "via.email", "mail"),
        ({"attachments": ATTACHED}, "attachments", "email"),
        ({"attachments": [{"filename": "a", "content": "not base64"}], "channels": ["email"]}, "content"),
    ]:
        body = {"to": {"users": ["ada"]}, "title": "Hello"} | fields
        refused(api.http.post("/v1/notifications", json=body), 422, *named)


def test_via_chooses_between_two_of_a_type(api, simulate):
    first, bulk = (connect(api, name, simulate(SmtpSimulator())) for name in ("receipts", "bulk"))
    assert attempts(api, mail(api, "ada")) == [("receipts", "accepted")]
    assert attempts(api, mail(api, "bob", via={"email": "bulk"})) == [("bulk", "accepted")]
    assert [m.recipient for m in first.received + bulk.received] == ["ada@example.com", "bob@example.com"]


def test_a_device_that_names_its_provider_ignores_via(api, simulate, certificates):
    live, sandbox = (
        connect(api, name, simulate(ApnsSimulator(certificates))) for name in ("live", "sandbox")
    )
    register(api, "ada", platform="apns", token="aa")
    register(api, "ada", platform="apns", token="bb", provider="sandbox")
    api.deliver(users=["ada"], via={"push": "live"})
    assert ([p.token for p in live.received], [p.token for p in sandbox.received]) == (["aa"], ["bb"])


def test_attachments_are_stored_once_and_go_with_retention(embed, simulate):
    smtp = simulate(SmtpSimulator())
    server = embed(providers={"mail": section_of(smtp)})
    mail(server, "ada", "bob", attachments=ATTACHED)
    files = [part for letter in smtp.received for part in letter.message.iter_attachments()]
    assert [(f.get_filename(), f.get_content_type(), f.get_content()) for f in files] == [
        ("receipt.pdf", "application/pdf", PDF)
    ] * 2
    assert server.count("attachments") == 1
    server.run(retention.clean_up(server.core, clock.now() + 31 * clock.DAY))
    assert server.count("attachments") == 0


def test_only_to_suppresses_every_other_address(embed, simulate, hooks):
    smtp = simulate(SmtpSimulator())
    allowed = ["ada", "BOB@example.com", "@staff.example.com", hooks.url("/team")]
    server = embed(providers={"mail": smtp.section}, only_to=allowed)
    emails = {"cy": "cy@staff.example.com", "dee": "dee@notstaff.example.com"}
    people = [*map(person, ("ada", "bob", "eve")), *({"id": n, "email": e} for n, e in emails.items())]
    register(server, "bob", platform="webhook", url=hooks.url("/team/bob"))
    register(server, "eve", platform="webhook", url=hooks.url("/teammate"))
    sent = server.deliver(users=people, channels=["inbox", "email", "webhook"])["id"]

    held = {(d["user"], d["channel"]) for d in server.deliveries(sent) if d["reason"] == "only_to"}
    assert held == {("dee", "email"), ("eve", "email"), ("eve", "webhook")}
    assert sorted(m.recipient for m in smtp.attempts) == ["ada@example.com", "bob@example.com", emails["cy"]]
    assert [call.path for call in hooks.attempts] == ["/team/bob"]
    assert audited(server, sent)["inbox"] == {"delivered": 5}


def test_only_to_takes_an_address_as_it_would_be_registered(embed, simulate):
    chat, twilio = simulate(ChatSimulator()), simulate(TwilioSimulator())
    device = chat.device("discord/ada")
    server = embed(providers={"sms": twilio.section}, only_to=[device["url"], "+1 415 555 0123"])
    register(server, "ada", **device)
    server.deliver(users=[{"id": "ada", "phone": "+14155550123"}], channels=["chat", "sms"])
    assert (len(chat.received), len(twilio.received)) == (1, 1)
