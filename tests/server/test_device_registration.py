"""Registering devices of every platform. Nothing is sent to the hosts that are only registered here."""

import base64

from connected import connect, register
from problems import refused
from standardwebhooks import Webhook

from tidings.simulator import ApnsSimulator, ChatSimulator, WebPushSimulator

BROWSER = WebPushSimulator(port=1).subscribe("/push")
CHAT = ChatSimulator(port=1)
TELEGRAM = CHAT.device("telegram/bot-secret")
DEVICES = [
    {"platform": "apns", "token": "AB" * 32},
    {"platform": "fcm", "token": "android:token"},
    {"platform": "onesignal", "token": "5EB5A37E-B458-41E3-AC11-000C2940E62C"},
    {"platform": "webpush", "expirationTime": None} | BROWSER,
    {"platform": "webhook", "url": "http://127.0.0.1:1/ada"},
    CHAT.device("ntfy/room") | {"token": "tk_private"},
    CHAT.device("discord/ada"),
    TELEGRAM,
]


def devices(api, user):
    return api.items(f"/v1/users/{user}/devices")


def test_registering_again_is_harmless(api):
    first, again = ([register(api, "ada", **device) for device in DEVICES] for _ in range(2))
    assert [(d["id"], d.get("secret")) for d in first] == [(d["id"], d.get("secret")) for d in again]
    assert [(d["platform"], d["active"]) for d in devices(api, "ada")] == [
        (d["platform"], True) for d in DEVICES
    ]


def test_no_reply_holds_a_secret_but_a_new_webhooks_own(api):
    replies = [register(api, "ada", **device) for device in DEVICES]
    assert [reply["platform"] for reply in replies if "secret" in reply] == ["webhook"]
    listed = str(devices(api, "ada"))
    assert "whsec_" not in listed
    for secret in ("tk_private", "bot-secret", *BROWSER["keys"].values()):
        assert secret not in listed + str(replies)


def test_a_device_is_deleted_by_its_token_or_url_as_it_was_given(api):
    for device in DEVICES:
        register(api, "ada", **device)
    for left, device in reversed(list(enumerate(DEVICES))):
        address = device.get("url") or device.get("endpoint") or device["token"]
        api.delete("/v1/users/ada/devices", token=address)
        assert len(devices(api, "ada")) == left
        refused(api.http.delete("/v1/users/ada/devices", params={"token": address}), 404)


def test_a_push_address_has_one_owner_and_a_url_may_be_shared(api):
    for user in ("ada", "bob"):
        for device in DEVICES:
            register(api, user, **device)
    assert [d["platform"] for d in devices(api, "ada")] == ["webhook", "chat", "chat", "chat"]
    assert len(devices(api, "bob")) == len(DEVICES)


def test_nothing_queued_for_the_old_owner_follows_a_moved_token(api, simulate, certificates):
    apns = connect(api, "ios", simulate(ApnsSimulator(certificates)))
    register(api, "ada", platform="apns", token="aa")
    apns.throttle("aa", retry_after=1)
    sent = api.send(users=["ada"], channels=["push"])
    apns.wait(1, attempts=True)
    register(api, "bob", platform="apns", token="aa")
    api.finished(sent)
    assert (api.outcomes(sent), apns.received) == ({"ada": ("suppressed", "device_removed")}, [])


def test_proof_disables_a_device_with_its_reason_until_it_registers_again(api, simulate):
    webpush = simulate(WebPushSimulator())
    register(api, "ada", platform="webpush", **webpush.subscribe("/ada"))
    webpush.gone("/ada")
    api.deliver(users=["ada"])
    (device,) = devices(api, "ada")
    assert (device["active"], "410" in device["reason"]) == (False, True)
    assert register(api, "ada", platform="webpush", **webpush.subscribe("/ada"))["active"]


def test_bad_addresses_are_refused_at_registration(api):
    off_curve = base64.urlsafe_b64encode(b"\4" + b"\1" * 64).decode()
    browser = {"platform": "webpush"} | BROWSER
    for device, *named in [
        ({"platform": "apns", "token": "not hex"}, "token"),
        ({"platform": "fcm", "token": "with space"}, "token"),
        ({"platform": "onesignal", "token": "abc"}, "token", "UUID"),
        ({"platform": "fcm"}, "token"),
        (browser | {"keys": BROWSER["keys"] | {"p256dh": off_curve}}, "p256dh", "curve"),
        (browser | {"keys": BROWSER["keys"] | {"auth": "AAAA"}}, "auth"),
        ({"platform": "chat", "url": "http://127.0.0.1:1/room"}, "not a known chat URL", "service"),
        (CHAT.device("slack/ada") | {"token": "tk_private"}, "only for ntfy"),
        ({"platform": "webhook", "url": "ftp://127.0.0.1/"}, "url"),
        ({"platform": "apns", "token": "aa", "provider": "sandbox"}, "provider"),
    ]:
        refused(api.http.post("/v1/users/ada/devices", json=device), 422, *named)
    refused(api.http.put("/v1/users/ada", json={"phone": "+1 555"}), 422, "phone")
    assert api.items("/v1/users") == []


def test_a_refused_private_address_names_the_setting(embed):
    server = embed(network={})
    for device in DEVICES[3:]:
        refused(server.http.post("/v1/users/ada/devices", json=device), 422, "[network] allow")
    refused(server.http.post("/v1/hooks", json={"url": DEVICES[4]["url"]}), 422, "[network] allow")


def test_a_rotated_secret_signs_beside_the_new_one_for_its_grace(api, hooks):
    device = register(api, "ada", platform="webhook", url=hooks.url("/ada"))
    secrets = [device["secret"]]
    for grace, signing in ((60, 2), (0, 1)):
        secrets.append(api.post(f"/v1/users/ada/devices/{device['id']}/rotate", {"grace": grace})["secret"])
        api.deliver(users=["ada"])
        call = hooks.received[-1]
        assert len(call.headers["webhook-signature"].split()) == signing
        for secret in secrets[-signing:]:
            Webhook(secret).verify(call.body, call.headers)
    assert len(set(secrets)) == 3


def test_registering_again_keeps_an_absent_provider_and_token(api, simulate):
    chat = simulate(ChatSimulator())
    device, chat.tokens["ada"] = chat.device("ntfy/ada"), "tk_1"
    register(api, "ada", **device, provider="chat", token="tk_1")
    assert register(api, "ada", **device)["provider"] == "chat"
    assert api.outcomes(api.deliver(users=["ada"], channels=["chat"])["id"]) == {"ada": ("dispatched", None)}


def test_no_reply_shows_the_secret_part_of_a_url(api):
    url = "http://ada:hush@127.0.0.1:1/ada"
    wanted = [CHAT.device("slack/hush"), CHAT.device("discord/hush"), {"platform": "webhook", "url": url}]
    replies = [api.post("/v1/hooks", {"url": url}), *(register(api, "ada", **device) for device in wanted)]
    for reply in (*replies, *devices(api, "ada"), *api.items("/v1/hooks")):
        assert "hush" not in reply["url"]
