"""A bad request is a 4xx that names the field, and stores nothing."""

import json

import pytest
from problems import holds_nothing, refused

KB = 1024
SEND = {"to": {"users": ["ada"]}, "title": "Hello"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


def post(api, body, path="/v1/notifications"):
    return api.http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))


def test_a_body_that_cannot_be_read_is_refused(api):
    for body, cause in [
        (b'{"to": ', "JSON"),
        (b'{"to": {"users": ["ada"]}, "title": "a"} trailing', "JSON"),
        (b'{"to": {"users": ["ada"]}, "title": "a\x00"}', "JSON"),
        (b'{"to": {"users": ["ada"]}, "title": "Gr\xfc\xdfe"}', "UTF-8"),
        (b'{"to": {"users": ["ada"]}, "title": "\xed\xa0\x80"}', "UTF-8"),
        (json.dumps(SEND).encode("utf-16"), "The body"),
    ]:
        refused(post(api, body), 400, cause)
    assert holds_nothing(api)


BAD_SENDS = [
    ({"title": "a\0"}, "title"),
    ({"body": "\ud800"}, "body"),
    ({"data": {"deep": ["\udfff"]}}, "data.deep[0]"),
    ({"data": {"\0": 1}}, "data"),
    ({"titel": "a"}, "titel"),
    ({"title": None}, "title"),
    ({"title": 5}, "title"),
    ({"to": "ada"}, "to"),
    ({"to": ["ada"]}, "to"),
    ({"to": {}}, "`to`"),
    ({"to": {"users": []}}, "`to`"),
    ({"to": {"user": ["ada"]}}, "user"),
    ({"to": {"users": "ada"}}, "to.users"),
    *(({"to": {"users": ["ada", user]}}, "users") for user in ("", ".", "..", "a\nb", None, True, 1.5, [])),
    ({"to": {"users": [{"name": "Ada"}]}}, "id"),
    ({"to": {"users": [{"id": "ada", "timezone": "Mars/Olympus"}]}}, "timezone"),
    ({"to": {"users": [{"id": "ada", "topics": ["followers:ada"]}]}}, "follow"),
    ({"to": {"users": [{"id": "ada", "blocks": ["ada"]}]}}, "blocks"),
    ({"to": {"topics": [""]}}, "topics"),
    ({"to": {"users": ["ada"], "addresses": [{"email": "a@example.com"}]}}, "addresses"),
    ({"to": {"addresses": [{}]}}, "addresses[0]"),
    ({"to": {"addresses": [{"email": "a@example.com\r\nBcc: b@example.com"}]}}, "email"),
    ({"to": {"addresses": [{"phone": "12"}]}}, "phone"),
    ({"to": {"addresses": [{"email": "a@example.com"}]}, "channels": ["inbox"]}, "channels"),
    ({"from": "Shop\n <a@example.com>"}, "from"),
    ({"reply_to": "a@example.com\n"}, "reply_to"),
    *(({"send_at": at}, "send_at") for at in ("2027-02-30T00:00:00Z", "2027-01-01T00:00:00", "soon", 5)),
    ({"send_at": "9999-12-31T23:59:59-23:59"}, "send_at"),
    *(({"ttl": ttl}, "ttl") for ttl in (0, -1, 1e300, 10**30, "1h")),
    *(({"weight": weight}, "weight") for weight in (0, -1, 1e300)),
    ({"channels": []}, "channels"),
    ({"channels": ["pigeon"]}, "channels"),
    ({"priority": "urgent"}, "priority"),
    ({"via": {"email": "nobody"}}, "via.email"),
    ({"via": {"pigeon": "a"}}, "via"),
    ({"task": ""}, "task"),
    ({"actor": "a\tb"}, "actor"),
    ({"idempotency_key": ""}, "idempotency_key"),
]


def test_a_bad_send_names_its_field(api):
    for change, field in BAD_SENDS:
        refused(post(api, SEND | change), 422, field)
    assert holds_nothing(api)


def test_a_bad_item_of_a_batch_names_its_field_and_spares_the_rest(api):
    odd = SEND | {"title": "🙂 \\ud800"}
    reply = post(
        api, {"items": [*(SEND | change for change, _ in BAD_SENDS), odd]}, "/v1/notifications/batch"
    )
    assert reply.status_code == 202, reply.text
    *bad, good = reply.json()["items"]
    for item, (_, field) in zip(bad, BAD_SENDS, strict=True):
        assert (item["error"]["status"], field in item["error"]["detail"]) == (422, True), item
    assert [(n["id"], n["title"]) for n in api.items("/v1/notifications")] == [(good["id"], odd["title"])]


def test_a_bad_write_to_the_audience_names_its_field(api):
    device = "/v1/users/ada/devices"
    for method, path, body, field in [
        ("PUT", "/v1/users/ada", {"email": "ada@example.com\nBcc: b@example.com"}, "email"),
        ("PUT", "/v1/users/ada", {"email": "ada"}, "email"),
        ("PUT", "/v1/users/ada", {"phone": "+1415555\n0123"}, "phone"),
        ("PUT", "/v1/users/ada", {"name": "Ada\r\n"}, "name"),
        ("PUT", "/v1/users/ada", {"timezone": "../etc"}, "timezone"),
        ("PUT", "/v1/users/ada", {"locale": "english please"}, "locale"),
        ("PUT", "/v1/users/ada", {"quiet_hours": {"start": "24:00", "end": "07:00"}}, "start"),
        ("PUT", "/v1/users/ada", {"data": []}, "data"),
        ("PUT", "/v1/users/ada", {"mail": "a"}, "mail"),
        ("PUT", "/v1/users/a%00b", {}, "user"),
        ("PUT", "/v1/users/%2E%2E", {}, "user"),
        ("POST", device, {"platform": "pager", "token": "ab"}, "platform"),
        ("POST", device, {"platform": "apns", "token": "not hex"}, "token"),
        ("POST", device, {"platform": "apns", "token": "ab", "provider": "nobody"}, "provider"),
        ("POST", device, {"platform": "webhook"}, "url"),
        ("POST", device, {"platform": "webhook", "url": "ftp://127.0.0.1/"}, "url"),
        ("POST", device, {"platform": "webhook", "url": "http://127.0.0.1/a\r\nb"}, "url"),
        ("POST", device, {"platform": "webhook", "url": f"http://{'a.' * 200}localhost/"}, "host name"),
        ("PUT", "/v1/topics/news", {"channels": ["pigeon"]}, "channels"),
        ("PUT", "/v1/topics/news", {"via": {"email": "nobody"}}, "via.email"),
        ("POST", "/v1/topics/news/subscribers", {"users": []}, "users"),
        ("PUT", "/v1/users/ada/followers/ada", {}, "follow themselves"),
        ("POST", "/v1/topics/followers:ada/subscribers", {"users": ["bob", "ada"]}, "follow themselves"),
        ("PUT", "/v1/users/ada/blocks/ada", {}, "block themselves"),
        ("PUT", "/v1/tasks/mailing", {"weight": 0}, "weight"),
        ("PUT", f"/v1/apps/{api.app}", {"weight": -1}, "weight"),
        ("POST", "/v1/posts", {"id": "p", "title": "Hello"}, "author"),
    ]:
        refused(api.http.request(method, path, json=body), 422, field)
    assert holds_nothing(api)


def test_a_bad_query_names_its_parameter(api):
    paging = ["cursor=made-up", "cursor=", "limit=0", "limit=1001", "limit=x"]
    for query in (*paging, "state=lost", "since=2027-13-01", "topic=%00", "sort=id"):
        refused(api.http.get(f"/v1/notifications?{query}"), 422, query.partition("=")[0])
    refused(api.http.get("/v1/notifications?limit=1&limit=2"), 422, "limit", "twice")
    refused(api.http.get("/v1/users/%FF"), 400, "UTF-8")


def test_a_cursor_holds_only_for_the_list_that_gave_it(api):
    api.subscribe("a/b", ["ada", "bob"])
    cursor = api.get("/v1/topics/a%2Fb/subscribers", limit=1)["next"]
    assert api.get("/v1/topics/%61%2fb/subscribers", cursor=cursor)["items"][0]["user"] == "bob"
    for path in ("/v1/topics/other/subscribers", "/v1/users", "/v1/users/ada/inbox"):
        refused(api.http.get(path, params={"cursor": cursor}), 422, "cursor")


def test_a_wrong_path_or_method_says_what_there_is(api):
    refused(api.http.get("/v1/nothing"), 404, "/docs")
    response = api.http.patch("/v1/users/ada")
    refused(response, 405)
    assert response.headers["allow"] == "DELETE, GET, PUT"


# The field, its limit, and a send that has this much of it.
LIMITS = [
    ("title", KB, lambda n: {"title": "é" * (n // 2) + "x" * (n % 2)}),
    ("body", 64 * KB, lambda n: {"body": "x" * n}),
    ("html", 512 * KB, lambda n: {"html": "x" * n}),
    ("data", 64 * KB, lambda n: {"data": {"k": "x" * (n - 8)}}),
    ("url", 8 * KB, lambda n: {"url": "https://example.com/".ljust(n, "x")}),
    ("users", 200, lambda n: {"to": {"users": ["🙂" * n]}}),
    ("users", 10_000, lambda n: {"to": {"users": list(range(n))}}),
    ("topics", 100, lambda n: {"to": {"topics": list(range(n))}}),
    ("task", 200, lambda n: {"task": "🙂" * n}),
    ("idempotency_key", 255, lambda n: {"idempotency_key": "🙂" * n}),
    ("nested", 32, lambda n: {"data": nested(n - 1)}),
]


@pytest.mark.parametrize(("field", "limit", "sized"), LIMITS, ids=[f"{f}-{n}" for f, n, _ in LIMITS])
def test_a_limit_lets_its_own_size_through_and_no_more(api, field, limit, sized):
    for size in (limit + 1, limit * 6):
        refused(post(api, SEND | sized(size)), 422, field)
    assert holds_nothing(api)
    assert post(api, SEND | sized(limit)).status_code == 202


def test_a_body_may_have_four_megabytes(api):
    body = json.dumps(SEND).encode()
    refused(post(api, body.ljust(4 * KB * KB + 1)), 413, "4 MB")
    refused(api.http.post("/v1/notifications", content=(b" " * KB * KB for _ in range(40))), 413, "4 MB")
    refused(post(api, b"[" * 1_000_000), 422, "nested")
    assert holds_nothing(api)
    assert post(api, body.ljust(4 * KB * KB)).status_code == 202


def test_a_batch_and_a_bulk_subscription_have_limits(api):
    refused(post(api, {"items": [SEND] * 1001}, "/v1/notifications/batch"), 422, "items", "1000")
    refused(post(api, {"users": list(range(10_001))}, "/v1/topics/news/subscribers"), 422, "users", "10000")
    assert holds_nothing(api)
    items = api.post("/v1/notifications/batch", {"items": [SEND] * 1000})["items"]
    assert len({item["id"] for item in items}) == 1000
    assert api.subscribe("news", range(10_000))["subscribed"] == 10_000


def test_by_default_no_spelling_of_loopback_is_registered(launch):
    server = launch(network=None)
    for host in (
        "127.0.0.1",
        "localhost",
        "LOCALHOST.",
        "0x7f.1",
        "2130706433",
        "[::1]",
        "[::ffff:127.0.0.1]",
    ):
        device = {"platform": "webhook", "url": f"http://{host}/"}
        refused(post(server, device, "/v1/users/ada/devices"), 422, "`url`", "[network] allow")
        refused(
            post(server, SEND | {"to": {"users": [{"id": "ada", "devices": [device]}]}}),
            422,
            "devices[0].url",
        )
    assert holds_nothing(server)
