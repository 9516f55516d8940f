"""Keys, scopes, and the walls between apps."""

import hashlib

import httpx
from problems import holds_nothing, ids, refused

from harness import Api
from tidings.server import ALL_ROUTES

OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /docs",
    "GET /unsubscribe/{token}",
    "POST /unsubscribe/{token}",
    "POST /v1/receipts",
    "OPTIONS /v1/receipts",
    "POST /v1/receipts/twilio/{app}/{name}",
}
# Open to Twilio's signature, and so forbidden to any key.
SIGNED = {"POST /v1/receipts/twilio/{app}/{name}"}
RECEIPTS_ONLY = {f"POST /v1/bounces{source}" for source in ("", "/mail", "/ses", "/postmark")}
SEND_ONLY = {
    "POST /v1/notifications",
    "POST /v1/notifications/batch",
    "POST /v1/posts",
    "PUT /v1/users/{user}",
}
OPERATOR_ONLY = {
    *("POST /v1/apps", "GET /v1/apps", "PUT /v1/apps/{app}"),
    *("POST /v1/keys", "GET /v1/keys", "DELETE /v1/keys/{key}", "GET /metrics"),
}
EVERY = {f"{route.method} {route.path}" for route in ALL_ROUTES}
TOKEN = {"platform": "apns", "token": "ab" * 32}


def with_key(api, scope):
    return Api(api.url, api.post("/v1/keys", {"scope": scope})["key"])


def answering(client, status):
    """The routes that answer this client with this status."""
    return {
        f"{route.method} {route.path}"
        for route in ALL_ROUTES
        if client.request(route.method, route.path.format(**{n: 0 for n, _ in route.parameters})).status_code
        == status
    }


def test_only_the_listed_routes_are_open(api):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Basic {api.key}"}):
        with httpx.Client(base_url=api.url, headers=headers, trust_env=False, verify=False) as client:
            assert EVERY - answering(client, 401) == OPEN
            assert client.get("/v1/users").headers["www-authenticate"] == "Bearer"


def test_each_scope_opens_its_own_routes_and_no_others(api):
    assert answering(with_key(api, "full").http, 403) == OPERATOR_ONLY | SIGNED
    assert EVERY - answering(with_key(api, "send").http, 403) == OPEN - SIGNED | SEND_ONLY
    assert EVERY - answering(with_key(api, "receipts").http, 403) == OPEN - SIGNED | RECEIPTS_ONLY


def test_a_key_is_shown_once_stored_as_a_hash_and_revoked_at_once(api, shared_server):
    made = api.post("/v1/keys", {"name": "backend"})
    client = Api(api.url, made["key"])
    client.put("/v1/users/ada")
    assert (made["scope"], made["app"], ids(api, "/v1/users")) == ("full", api.app, ["ada"])
    stored = str(shared_server.sql("SELECT * FROM api_keys"))
    assert hashlib.sha256(made["key"].encode()).hexdigest() in stored
    assert made["key"] not in stored + str(api.items("/v1/keys"))

    for _ in range(2):
        api.delete(f"/v1/keys/{made['id']}")
    refused(client.http.get("/v1/users"), 401, "revoked")
    assert next(key for key in api.items("/v1/keys", limit=2) if key["id"] == made["id"])["revoked_at"]


def test_only_an_operator_picks_an_app(api):
    api.put("/v1/users/ada")
    operator, own = (api.post("/v1/keys", {"scope": scope})["key"] for scope in ("operator", "full"))
    assert (
        ids(Api(api.url, operator, api.app), "/v1/users")
        == ids(Api(api.url, own, api.app), "/v1/users")
        == ["ada"]
    )
    refused(Api(api.url, own, "default").http.get("/v1/users"), 403, "Tidings-App")
    refused(Api(api.url, operator, "nowhere").http.get("/v1/users"), 404, "nowhere")
    refused(api.http.post("/v1/apps", json={"name": api.app}), 409, "name")
    refused(api.http.post("/v1/keys", json={"app": "nowhere"}), 404, "nowhere")


def test_a_send_only_key_creates_users_but_redirects_none(api):
    sender = with_key(api, "send")
    ada = {"id": "ada", "email": "ada@example.com", "devices": [TOKEN]}
    for _ in range(2):
        sender.send(users=[ada])
    other_token = TOKEN | {"token": "cd"}
    for user, field in [
        ({"id": "ada", "email": "eve@example.com"}, "email"),
        ({"id": "ada", "email": None}, "email"),
        ({"id": "ada", "phone": "+14155550123"}, "phone"),
        ({"id": "ada", "devices": [other_token]}, "devices"),
        ({"id": "eve", "devices": [TOKEN]}, "devices"),
    ]:
        refused(
            sender.http.post("/v1/notifications", json={"to": {"users": [user]}, "title": "Hi"}), 403, field
        )
    refused(sender.http.put("/v1/users/ada", json={"email": "eve@example.com"}), 403, "email")
    assert sender.put("/v1/users/ada", {"name": "Ada"})["email"] is None
    assert [(u["id"], u["name"], u["email"]) for u in api.items("/v1/users")] == [
        ("ada", "Ada", "ada@example.com")
    ]


def test_a_send_only_key_cannot_redirect_a_user_made_in_the_same_batch(api):
    items = [{"to": {"users": [{"id": "ada", "email": f"{n}@example.com"}]}, "title": "Hi"} for n in "ab"]
    _, second = with_key(api, "send").post("/v1/notifications/batch", {"items": items})["items"]
    assert (second["error"]["status"], api.get("/v1/users/ada")["email"]) == (403, "a@example.com")


def test_no_route_shows_or_changes_another_apps_data(api):
    api.load(
        [{"id": "ada", "name": "private", "topics": ["news", "followers:private"], "blocks": ["private-b"]}]
    )
    api.put("/v1/topics/news", {"name": "private"})
    api.put("/v1/users/ada/followers/private-f")
    device = api.post("/v1/users/ada/devices", {"platform": "apns", "token": "ab"})["id"]
    sent = api.deliver(topics=["news"], title="private", channels=["inbox"])["id"]
    post = {
        "id": "post",
        "author": "ada",
        "title": "private",
        "task": "private",
        "send_at": "2030-01-01T00:00:00Z",
    }
    waiting = api.post("/v1/posts", post)["id"]
    api.post("/v1/apps", {"name": f"{api.app}-other"})
    stranger = Api(api.url, api.post("/v1/keys", {"app": f"{api.app}-other"})["key"])
    assert holds_nothing(stranger)

    def requests(method=None):
        for notification in (sent, waiting):
            values = {
                "user": "ada",
                "topic": "news",
                "notification": notification,
                "item": sent,
                "device": device,
            }
            values |= {"post": "post", "other": "bob", "follower": "bob"}
            for route in ALL_ROUTES:
                if f"{route.method} {route.path}" not in OPEN | OPERATOR_ONLY and method in (
                    None,
                    route.method,
                ):
                    yield (
                        route,
                        route.path.format(**{name: values.get(name, 0) for name, _ in route.parameters}),
                    )

    def snapshot():
        return [api.http.get(path).text for _, path in requests("GET") if path != "/v1/queues"]

    before = snapshot()
    for route, path in requests():
        stranger.put("/v1/users/ada")
        response = stranger.http.request(route.method, path)
        assert "private" not in response.text, path
        if {"notification", "item", "device", "post"}.intersection(dict(route.parameters)):
            refused(response, 404)
    stranger.post("/v1/users/ada/devices", {"platform": "apns", "token": "ab"})
    assert stranger.post("/v1/posts", post)["id"] != waiting
    assert snapshot() == before
    assert api.get("/v1/queues")["brakes"] == []
