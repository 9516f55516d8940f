"""What a user token may and may not do."""

import base64

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from visitors import as_user, problem

from embedded import in_seconds
from tidings.actions import self_service

PHONE = {"platform": "apns", "token": "ab" * 32}


def test_a_user_changes_their_profile_but_neither_sees_nor_sets_data(api):
    api.put("/v1/users/ada", {"email": "ada@example.com", "data": {"risk": "secret"}})
    ada = as_user(api, "ada")
    shown = ada.put("/v1/me", {"name": "Ada", "timezone": "Asia/Kathmandu", "email": "ada@example.com"})
    assert shown == ada.me and (shown["name"], shown["account"], "data" in shown) == ("Ada", False, False)
    for field, value in (
        ("data", {}),
        ("email", "eve@example.com"),
        ("email", None),
        ("phone", "+14155550123"),
    ):
        problem(ada.http.put("/v1/me", json={"name": "Eve", field: value}), 403, field)
    stored = api.get("/v1/users/ada")
    assert (stored["name"], stored["email"], stored["data"]) == ("Ada", "ada@example.com", {"risk": "secret"})


def test_users_list_and_join_public_topics_only(api):
    for topic in ("a", "b", "c"):
        api.put(f"/v1/topics/{topic}", {"public": True, "name": topic.upper()})
    api.put("/v1/topics/c", {"public": False})
    api.put("/v1/topics/staff", {"name": '"public":true'})
    ada = as_user(api, "ada")
    assert ada.put("/v1/me/subscriptions/b", {"notify": False})["notify"] is False
    assert ada.items("/v1/me/topics", limit=1) == [
        {"id": "a", "name": "A", "subscribed": False, "notify": False, "muted": False},
        {"id": "b", "name": "B", "subscribed": True, "notify": False, "muted": False},
    ]
    for method, path in (
        ("PUT", "subscriptions/{}"),
        ("DELETE", "subscriptions/{}"),
        ("GET", "topics/{}/notifications"),
    ):
        private, unknown = (
            ada.http.request(method, f"/v1/me/{path.format(t)}") for t in ("staff", "nowhere")
        )
        assert problem(private, 404) == problem(unknown, 404)
    assert [topic["id"] for topic in api.items("/v1/topics")] == ["a", "b", "c", "staff"]


def test_a_member_mutes_and_leaves_a_private_topic_but_cannot_come_back(api):
    api.subscribe("staff", ["ada"])
    ada = as_user(api, "ada")
    assert ada.put("/v1/me/subscriptions/staff", {"muted": True})["muted"]
    for _ in range(2):
        ada.delete("/v1/me/subscriptions/staff")
    problem(ada.http.put("/v1/me/subscriptions/staff"), 404)
    assert ada.items("/v1/me/subscriptions") == []


def test_a_user_reads_what_a_topic_has_sent_since_they_joined(embed):
    server = embed()
    server.put("/v1/topics/news", {"public": True})
    ada = as_user(server, "ada")

    def titles():
        return [item["title"] for item in ada.items("/v1/me/topics/news/notifications", limit=2)]

    scheduled = server.send(topics=["news"], title="scheduled", send_at=in_seconds(100))
    server.deliver(topics=["news"], title="before")
    assert titles() == []
    ada.put("/v1/me/subscriptions/news", {"muted": True})
    ada.put("/v1/me/blocks/troll")
    server.deliver(topics=["news"], title="first")
    server.deliver(topics=["news"], title="mail only", channels=["email"])
    server.deliver(topics=["news"], title="blocked", actor="troll")
    server.deliver(topics=["news"], title="code", critical=True, channels=["push"])
    server.delete(f"/v1/notifications/{server.deliver(topics=['news'], title='retracted')['id']}")
    assert titles() == ["mail only", "first"]
    server.pass_time(101)
    server.finished(scheduled)
    assert titles() == ["mail only", "first", "scheduled"]
    ada.delete("/v1/me/subscriptions/news")
    ada.put("/v1/me/subscriptions/news")
    assert titles() == []


def test_blocking_creates_nobody_tells_nothing_and_holds_once_the_other_exists(api):
    api.put("/v1/users/bob")
    ada = as_user(api, "ada")
    for other in ("ghost", "bob", "lifted", "ghost"):
        assert ada.http.put(f"/v1/me/blocks/{other}").status_code == 204
    ada.delete("/v1/me/blocks/lifted")
    listed = ada.items("/v1/me/blocks", limit=1)
    assert listed == [{"user": "bob"}, {"user": "ghost"}]
    assert [user["id"] for user in api.items("/v1/users")] == ["ada", "bob"]
    for actor in ("bob", "ghost", "lifted"):
        api.deliver(users=["ada"], actor=actor)
    assert [item["actor"] for item in api.inbox("ada")] == ["lifted"]
    assert ada.items("/v1/me/blocks") == listed
    problem(ada.http.put("/v1/me/blocks/ada"), 422, "themselves")


def test_blocks_are_bounded(embed, monkeypatch):
    monkeypatch.setattr(self_service, "MAX_BLOCKS", 2)
    ada = as_user(embed(), "ada")
    assert [ada.http.put(f"/v1/me/blocks/{other}").status_code for other in "abca"] == [204, 204, 422, 204]


def test_a_user_cannot_take_anothers_push_token(api):
    ada, eve = as_user(api, "ada"), as_user(api, "eve")
    device = ada.post("/v1/me/devices", PHONE)
    assert ada.post("/v1/me/devices", PHONE)["id"] == device["id"]
    problem(eve.http.post("/v1/me/devices", json=PHONE), 409, "token")
    problem(eve.http.delete(f"/v1/me/devices/{device['id']}"), 404)
    problem(
        eve.http.post("/v1/me/devices", json={"platform": "webhook", "url": "http://10.0.0.1/"}), 422, "url"
    )
    ada.delete("/v1/me/devices", token=PHONE["token"])
    assert eve.post("/v1/me/devices", PHONE)["active"]


def test_a_shared_browser_moves_only_with_its_own_keys(api):
    point = ec.generate_private_key(ec.SECP256R1()).public_key()
    p256dh = base64.urlsafe_b64encode(
        point.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    ).decode()

    def browser(auth):
        keys = {"p256dh": p256dh, "auth": base64.urlsafe_b64encode(auth * 16).decode()}
        return {"platform": "webpush", "endpoint": "https://127.0.0.1:9/push", "keys": keys}

    ada, bob = as_user(api, "ada"), as_user(api, "bob")
    ada.post("/v1/me/devices", browser(b"a"))
    problem(bob.http.post("/v1/me/devices", json=browser(b"b")), 409, "endpoint")
    bob.post("/v1/me/devices", browser(b"a"))
    assert [len(user.items("/v1/me/devices")) for user in (ada, bob)] == [0, 1]
