"""Who may open a stream, what ends one, and what a client's acknowledgement does."""

import json
import socket
from urllib.parse import urlsplit

import httpx
import pytest
from stream_clients import Events, Refused, Socket

from harness import KEY, Api, eventually
from tidings import clock
from tidings.actions import retention
from tidings.live.stream import WRITE_BYTES

APP = "https://app.example"


def as_user(api, user="ada", **fields):
    return Api(api.url, api.post(f"/v1/users/{user}/tokens", fields)["token"])


def refusal(kind, *arguments, **options):
    with pytest.raises(Refused) as refused:
        kind(*arguments, **options)
    return refused.value.status, refused.value.problem["detail"]


def on_loop(api, function, *arguments):
    async def call():
        return function(*arguments)

    return api.run(call())


def test_only_a_user_token_opens_a_stream(api, kind):
    token = as_user(api).key
    assert refusal(kind, api.url)[0] == 401
    assert refusal(kind, api.url, token[:-3] + "AAA")[0] == 401
    assert refusal(kind, api.url, KEY)[0] == 403
    for ticket in (token, "é", ""):
        assert refusal(kind, api.url, ticket=ticket)[0] == 401
    status, detail = refusal(kind, api.url, token, after="yesterday")
    assert status == 422
    assert "last_event_id" in detail.lower().replace("-", "_").split("`")


def test_a_request_that_is_no_stream_gets_a_plain_answer(api):
    me = as_user(api)
    assert "handshake" in me.http.get("/v1/me/socket").json()["detail"]
    assert me.http.head("/v1/me/stream").headers["content-type"] == "text/event-stream"


def test_an_old_proxy_gets_no_chunks(api):
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port), 20) as connection:
        connection.sendall(
            f"GET /v1/me/stream HTTP/1.0\r\nAuthorization: Bearer {as_user(api).key}\r\n\r\n".encode()
        )
        head, _, body = connection.recv(4096).partition(b"\r\n\r\n")
    assert b"chunked" not in head
    assert body.startswith(b"retry: ")


def test_a_browser_gives_its_token_as_a_subprotocol(api):
    with Socket(api.url, subprotocols=["tidings", f"bearer.{as_user(api).key}"]) as stream:
        assert stream.greeted().socket.subprotocol == "tidings"


def test_a_ticket_opens_only_a_stream_and_not_for_long(serve, kind):
    api = serve()
    ticket = as_user(api).post("/v1/me/stream/tickets")["ticket"]
    with kind(api.url, ticket=ticket) as stream:
        stream.greeted()
        assert httpx.get(f"{api.url}/v1/me/inbox?ticket={ticket}", trust_env=False).status_code == 401
        api.pass_time(61)
        assert refusal(kind, api.url, ticket=ticket)[0] == 401
        assert [api.send(users=["ada"])] == stream.ids(1)


def test_only_the_client_that_used_a_ticket_reconnects_with_it(serve, follow):
    api = serve()
    ticket = as_user(api).post("/v1/me/stream/tickets")["ticket"]
    with Events(api.url, ticket=ticket) as stream:
        after = stream.greeted().last_id
    api.pass_time(600)
    missed = api.send(users=["ada"])
    with Events(api.url, ticket=ticket, after=after) as stream:
        assert stream.ids(1) == [missed]

    of_another_user = follow(api, "eve", ticket=ticket).greeted().last_id
    for guess in (after.partition(".")[0], of_another_user):
        assert refusal(Events, api.url, ticket=ticket, after=guess)[0] == 401
    api.delete("/v1/users/ada")
    assert refusal(Events, api.url, ticket=ticket, after=after)[0] == 401


def test_pages_on_other_origins_are_refused(serve, follow, kind):
    api = serve(http={"cors_origins": [APP]})
    for origin in (APP, api.url, "https://tidings.example"):
        follow(api, "ada", kind, headers={"Origin": origin}).greeted()
    assert follow(api, "ada", headers={"Origin": APP}).response.headers["access-control-allow-origin"] == APP
    for origin in ("https://other.example", "null"):
        assert refusal(kind, api.url, as_user(api).key, headers={"Origin": origin})[0] == 403


def test_erasing_a_user_ends_their_streams_and_leaves_nothing(serve, follow, kind):
    api = serve()
    api.send(users=["ada"])
    api.post("/v1/users/ada/inbox/read-all")
    stream, other = follow(api, "ada", kind, client="phone").greeted(), follow(api, "bob").greeted()
    api.delete("/v1/users/ada")
    sent = api.send(users=["ada", "bob"])
    assert (stream.next(), other.ids(1)) == (None, [sent])
    assert kind is Events or stream.closed.code == 4401
    assert [api.count(table) for table in ("acknowledgements", "inbox_changes", "read_marks")] == [0, 0, 0]


def test_logging_out_ends_one_stream_and_a_new_password_ends_all(serve, follow, outside):
    api = serve(accounts={"registration": True}, **outside.settings)
    account = {"email": "ada@example.com", "password": "correct horse battery"}
    first, second = (
        Api(api.url, api.post(f"/v1/accounts/{action}", account)["token"]) for action in ("register", "login")
    )
    leaving, staying = (follow(api, None, token=me.key).greeted() for me in (first, second))
    first.post("/v1/me/logout")
    assert leaving.next() is None
    assert [api.send(users=[second.get("/v1/me")["id"]])] == staying.ids(1)
    second.post(
        "/v1/me/password", {"current_password": account["password"], "password": "a new one entirely"}
    )
    assert staying.next() is None


def test_a_stream_ends_when_its_token_expires(serve, follow):
    api = serve()
    short = follow(api, "ada", token=as_user(api, expires_in=60).key).greeted()
    long = follow(api, "ada").greeted()
    api.pass_time(61)
    assert short.next() is None
    assert long.response.readline() == b":\n"
    assert [api.send(users=["ada"])] == long.ids(1)


def test_a_token_that_ended_unannounced_is_found_after_a_gap(serve, follow):
    api = serve()
    ended = follow(api, "ada").greeted()
    api.write(lambda tx: tx.run("DELETE FROM tokens"))
    kept = follow(api, "bob").greeted()
    for listener in api.core.pubsub.on_gap:
        on_loop(api, listener)
    sent = api.send(users=["ada", "bob"])
    assert (ended.next(), kept.ids(1)) == (None, [sent])


def test_streams_are_capped_for_each_user_and_in_all(serve, follow):
    api = serve(live={"streams_per_user": 2, "max_streams": 3})
    first, _ = follow(api, "ada"), follow(api, "ada", Socket)
    status, detail = refusal(Events, api.url, as_user(api).key)
    assert status == 429
    assert "streams_per_user" in detail
    follow(api, "bob")
    assert "max_streams" in refusal(Socket, api.url, as_user(api, "eve").key)[1]
    first.close()
    eventually(lambda: api.services.streams.count == 2)
    follow(api, "ada").greeted()


def fill(api, user):
    """Sends until the user's one stream has no room left."""
    sent, streams = [], api.services.streams
    while not any(stream.full_since for stream in on_loop(api, streams._all)):
        items = [{"to": {"users": [user]}, "body": "x" * 60_000}] * 5
        sent += [item["id"] for item in api.post("/v1/notifications/batch", {"items": items})["items"]]
    return [*sent, api.send(users=[user])]


def test_a_slow_reader_holds_one_write_is_dropped_and_resumes(serve, follow, kind):
    api = serve()
    slow, quick = follow(api, "ada", kind, narrow=True).greeted(), follow(api, "bob").greeted()
    sent, streams = fill(api, "ada"), api.services.streams
    assert [api.send(users=["bob"])] == quick.ids(1)
    held = on_loop(api, lambda: max(stream.transport.get_write_buffer_size() for stream in streams._all()))
    assert held < 2 * WRITE_BYTES

    api.pass_time(11)
    eventually(lambda: streams.count == 1)
    received = [event["data"]["id"] for event in iter(slow.next, None)]
    assert len(received) < len(sent)
    received += follow(api, "ada", kind, after=slow.last_id).ids(len(sent) - len(received))
    assert received == sent


def test_a_reader_that_only_pauses_keeps_its_stream(serve, follow):
    api = serve()
    stream = follow(api, "ada", narrow=True).greeted()
    sent = fill(api, "ada")
    assert stream.ids(len(sent)) == sent
    assert [api.send(users=["ada"])] == stream.ids(1)


def test_each_client_resumes_from_its_own_acknowledgement(api, follow):
    me = as_user(api)
    phone, laptop = follow(api, "ada", client="phone"), follow(api, "ada", Socket, client="laptop")
    follow(api, "ada", client="silent").close()
    sent = [api.send(users=["ada"]) for _ in range(3)]
    phone.ids(1)
    me.put("/v1/me/stream/clients/phone", {"last_event_id": phone.last_id})
    me.put("/v1/me/stream/clients/phone", {"last_event_id": "0"})
    laptop.ids(2)
    laptop.socket.send(['{"ack": ', json.dumps(laptop.last_id), "}"])
    assert laptop.socket.ping().wait(20)

    assert follow(api, "ada", client="silent").ids(3) == sent
    assert follow(api, "ada", client="phone").ids(2) == sent[1:]
    assert follow(api, "ada", client="laptop").ids(1) == sent[2:]
    assert follow(api, "ada", client="laptop", after=phone.last_id).ids(2) == sent[1:]
    assert follow(api, "bob", client="phone").state() == {"unread": 0}

    def stored():
        return {each["client"]: each["last_event_id"] for each in me.get("/v1/me/stream/clients")["items"]}

    eventually(lambda: stored()["laptop"] == laptop.last_id)
    me.delete("/v1/me/stream/clients/phone")
    assert set(stored()) == {"laptop", "silent"}
    assert me.http.delete("/v1/me/stream/clients/phone").status_code == 404


def test_only_the_latest_clients_are_kept_and_none_acknowledges_the_future(serve, follow):
    api = serve(live={"clients_per_user": 2})
    me = as_user(api)
    for client in "abc":
        api.pass_time(1)
        me.put(f"/v1/me/stream/clients/{client}", {"last_event_id": "999999"})
    assert [each["client"] for each in me.get("/v1/me/stream/clients")["items"]] == ["c", "b"]
    assert [api.send(users=["ada"])] == follow(api, "ada", client="c").ids(1)


@pytest.mark.parametrize(
    ("message", "client", "code"),
    [
        ("hello", "a", 1008),
        ('{"ack": "x"}', "a", 1008),
        ('{"ack": "1"}', None, 1008),
        ("x" * 2000, "a", 1009),
    ],
    ids=["not-json", "not-an-id", "no-client", "too-long"],
)
def test_a_bad_message_closes_the_socket_with_the_reason(api, follow, message, client, code):
    stream = follow(api, "ada", Socket, **({"client": client} if client else {})).greeted()
    stream.socket.send(message)
    assert stream.next() is None
    assert (stream.closed.code, bool(stream.closed.reason)) == (code, True)


def test_retention_clears_the_log_of_changes(embed):
    api = embed()
    api.post(f"/v1/users/ada/inbox/{api.send(users=['ada'])}/read")
    api.send(users=["ada"])
    assert api.count("inbox_changes") == 1
    api.run(retention.clean_up(api.core, clock.now() + 91 * clock.DAY))
    assert api.count("inbox_changes") == 0
