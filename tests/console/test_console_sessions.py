"""Signing in, the guards on every reply, and forms."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import KEY, Api
from operators import Operator, parsed, text_of
from tidings.actions import charting
from tidings.web import assets

SEND = {"users": "ada", "title": "Hello"}


def is_signed_out(client):
    return client.http.get("/console").headers.get("location", "").startswith("/console/sign-in")


def is_guarded(response):
    policy = response.headers["content-security-policy"]
    return (
        "default-src 'none'" in policy
        and "frame-ancestors 'none'" in policy
        and "unsafe" not in policy
        and response.headers["x-frame-options"] == "DENY"
        and response.headers["cache-control"] == "no-store"
        and response.headers["content-type"].startswith("text/html")
    )


def test_every_reply_under_the_console_is_guarded(api):
    replies = [api.http.get(path) for path in ("/console", "/console/", "/console/sign-in", "/console/a/b/c")]
    replies += [api.http.delete("/console"), api.http.post("/console/sign-in", content=b"key=%ff")]
    Operator(api)
    replies += [api.http.get(path) for path in ("/console", "/console/users/nobody", "/console/users/%00")]
    assert [reply.status_code for reply in replies] == [303, 303, 200, 404, 405, 400, 200, 404, 422]
    assert all(map(is_guarded, replies))


def test_a_crash_is_a_guarded_page_that_tells_nothing(embed, monkeypatch, caplog):
    server = embed()
    server.send(users=["ada"])
    monkeypatch.setattr(charting, "history", lambda *_: 1 / 0)
    response = Operator(server).http.get("/console")
    assert (response.status_code, is_guarded(response), "division" in response.text) == (500, True, False)
    caplog.clear()


def test_the_cookie_holds_no_key_and_ends_with_the_key(api, shared_server):
    made = api.post("/v1/keys")
    client = Api(api.url, made["key"])
    cookie = client.http.post("/console/sign-in", data={"key": made["key"]}).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=Lax", "Path=/console"} <= set(cookie.split("; "))
    stored = str(shared_server.sql("SELECT * FROM console_sessions"))
    assert made["key"] not in cookie + stored
    assert client.http.cookies["tidings_console"] not in stored
    assert not is_signed_out(client)
    api.delete(f"/v1/keys/{made['id']}")
    assert is_signed_out(client)


@pytest.mark.parametrize(
    ("headers", "secure"),
    [({}, False), ({"X-Forwarded-Proto": "https"}, True), ({"Host": "tidings.example"}, True)],
)
def test_the_cookie_is_secure_behind_https(api, headers, secure):
    response = api.http.post("/console/sign-in", data={"key": KEY}, headers=headers)
    assert response.headers["set-cookie"].endswith("; Secure") == secure


def test_the_first_command_keeps_the_key_on_https(embed):
    operator = Operator(embed(public_url=None))
    page = operator.http.get("/console", headers={"X-Forwarded-Proto": "https"})
    assert "curl https://" in text_of(page, "pre")


def test_a_session_ends_at_sign_out_and_after_a_week(embed):
    server = embed()
    Operator(server)
    copied = dict(server.http.cookies)
    server.http.post("/console/sign-out")
    server.http.cookies.update(copied)
    assert is_signed_out(server)

    server.http.cookies.clear()
    Operator(server)
    server.pass_time(7 * 86_400 - 60)
    assert not is_signed_out(server)
    server.pass_time(61)
    assert is_signed_out(server)


def test_only_operator_and_full_keys_sign_in(api):
    keys = [api.post("/v1/keys", {"scope": scope})["key"] for scope in ("send", "receipts")]
    for key in (*keys, api.post("/v1/users/ada/tokens")["token"], "wrong"):
        response = api.http.post("/console/sign-in", data={"key": key})
        assert (response.status_code, "set-cookie" in response.headers) == (403, False)
        assert parsed(response).css_first("[aria-invalid]").attributes["name"] == "key"
        assert key not in response.text


def test_an_apps_key_cannot_leave_its_app(api, operator):
    own = Operator(Api(api.url, api.post("/v1/keys")["key"]))
    assert own.submit("/console/switch", app="default").status_code == 403
    assert own.http.get("/console/switch").status_code == 403
    operator.submit("/console/switch", app="default")
    own.http.cookies.set("tidings_console_app", api.http.cookies["tidings_console_app"])
    assert text_of(own.get("/console"), ".app-name") == api.app


def test_signing_in_leads_back_to_the_page_but_to_no_other_site(api):
    form = api.http.get("/console/users?cursor=", follow_redirects=True)
    wanted = parsed(form).css_first("[name=next]").attributes["value"]
    for given in (wanted, "//example.com/console", "https://example.com", "/console\r\nx: y", "/consoles"):
        location = api.http.post("/console/sign-in", data={"key": KEY, "next": given}).headers["location"]
        assert location == ("/console/users?cursor=" if given == wanted else "/console")


def test_a_form_from_elsewhere_does_nothing(api, operator):
    good = SEND | {"_token": operator.token()}
    for fields, headers in [
        (SEND, {}),
        (SEND | {"_token": Operator(Api(api.url, app=api.app)).token()}, {}),
        (good, {"Origin": "https://example.com"}),
        (good, {"Origin": "null"}),
        (good, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert api.http.post("/console/compose", data=fields, headers=headers).status_code == 403
    foreign = api.http.post("/console/sign-in", data={"key": KEY}, headers={"Origin": "https://example.com"})
    assert (foreign.status_code, api.items("/v1/notifications")) == (403, [])
    assert api.http.post("/console/compose", data=good, headers={"Origin": api.url}).status_code == 303


def test_a_form_does_not_follow_another_tab_into_another_app(api, operator):
    token = operator.token()
    operator.submit("/console/switch", app="default")
    response = operator.submit("/console/compose", _token=token, **SEND)
    assert (response.status_code, api.items("/v1/notifications")) == (409, [])
    assert api.app in text_of(response, "[role=alert]")


def test_a_form_acts_once_however_often_it_is_submitted(api, operator):
    fields = SEND | {"_token": operator.token()}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: api.http.post("/console/compose", data=fields), range(6)))
    (sent,) = api.items("/v1/notifications")
    assert {reply.headers["location"] for reply in replies} == {f"/console/notifications/{sent['id']}"}
    assert [text_of(operator.get("/console"), ".notice.good") for _ in range(2)] == ["Sent.", ""]

    api.http.post("/console/compose", data=fields | {"title": "Edited after going back"})
    operator.submit("/console/compose", **SEND)
    assert len(api.items("/v1/notifications")) == 3


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"title": "x" * 1025}, "title"),
        ({"users": ""}, "users"),
        ({"topics": "."}, "topics"),
        ({"data": "{nope"}, "data"),
        ({"data": "[1]"}, "data"),
        ({"ttl": "-1"}, "ttl"),
        ({"send_at": "2020-01-01T00:00"}, "send_at"),
        ({"send_at": "2099-01-01T00:00", "zone": "../Mars"}, "send_at"),
    ],
)
def test_a_refused_form_keeps_what_was_typed_and_points_at_the_field(operator, wrong, field):
    typed = SEND | {"body": '\n</textarea><b>"&', "channels": ["inbox", "chat"], "priority": "low"} | wrong
    response = operator.submit("/console/compose", **typed)
    page = parsed(response)
    assert response.status_code == 422
    assert [node.attributes["name"] for node in page.css("[aria-invalid]")] == [field]
    assert page.css_first("[name=body]").text() == typed["body"]
    assert page.css_first("[name=title]").attributes["value"] == typed["title"]
    assert [node.attributes["value"] for node in page.css("[checked], [selected]")] == [
        "inbox",
        "chat",
        "low",
    ]


def test_static_files_are_compressed_cached_by_content_and_open_to_any_origin(api):
    lasting = api.http.get(assets.url("tidings.css"))
    assert lasting.content == (assets.FOLDER / "tidings.css").read_bytes()
    assert (lasting.headers["content-encoding"], lasting.headers["access-control-allow-origin"]) == (
        "gzip",
        "*",
    )
    assert "immutable" in lasting.headers["cache-control"]
    assert api.http.get("/static/tidings.css?v=old").headers["cache-control"] == "no-cache"
    again = api.http.get("/static/tidings.css", headers={"If-None-Match": lasting.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert api.http.get("/static/..%2Fassets.py").status_code == 404
