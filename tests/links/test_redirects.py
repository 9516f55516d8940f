"""The cache, expiry, clean-up, abuse, and the connection itself."""

import asyncio
import re
import socket
import threading

import httpx
import pytest
from visiting import DESKTOP, TARGET, leads_to, shorten, visit

from tidings.errors import Unavailable
from tidings.links import store, targets
from tidings.settings.links import Links

DAY = 86_400


def out_of_reach(*_):
    raise Unavailable("The database is down.")


def test_a_cached_link_ends_with_its_expiry_and_so_does_a_cdns_copy(embed):
    server = embed(links={"max_age": 600})
    brief, lasting = shorten(server, expires_in_days=10 / DAY), shorten(server)
    assert visit(server, lasting).headers["cache-control"] == "public, max-age=600"
    assert int(visit(server, brief).headers["cache-control"].partition("=")[2]) <= 10

    server.pass_time(10)
    assert (leads_to(server, brief), server.get(f"/v1/links/{brief}")["state"]) == (410, "expired")
    server.request("PATCH", f"/v1/links/{brief}", {"expires_in_days": 1})
    assert leads_to(server, brief) == TARGET


def test_by_default_nothing_may_keep_an_answer(api):
    assert {visit(api, alias).headers["cache-control"] for alias in (shorten(api), "unknown")} == {"no-store"}


def test_a_remembered_miss_does_not_hide_a_new_link(api):
    assert leads_to(api, api.app) == leads_to(api, f"{api.app}-i") == 404
    shorten(api, alias=api.app)
    api.http.post("/v1/links/import", content=f"alias,url\n{api.app}-i,{TARGET}")
    assert leads_to(api, api.app) == leads_to(api, f"{api.app}-i") == TARGET


@pytest.mark.parametrize("age", [0, 31])
def test_the_cache_keeps_what_is_used_and_serves_it_while_the_database_is_down(embed, monkeypatch, age):
    server = embed(links={"cache_mb": 0.001})
    used, unused = shorten(server), shorten(server)
    server.pass_time(age)
    visit(server, used)
    newest = shorten(server)
    for number in range(5):
        visit(server, f"guess-{number}")

    with monkeypatch.context() as outage:
        outage.setattr(store, "look_up", out_of_reach)
        server.pass_time(DAY)
        assert [leads_to(server, alias) for alias in (used, unused, newest)] == [TARGET, 503, TARGET]
    assert leads_to(server, unused) == TARGET


def test_a_change_that_was_not_announced_shows_within_30_seconds(embed):
    server = embed()
    alias = shorten(server)
    server.write(lambda tx: tx.run("UPDATE links SET url = 'https://b.example/'"))
    assert leads_to(server, alias) == TARGET
    server.pass_time(31)
    assert leads_to(server, alias) == "https://b.example/"


def test_a_slow_lookup_neither_holds_up_a_known_link_nor_undoes_a_delete(embed, monkeypatch):
    server = embed()
    alias, database, released = shorten(server), server.core.database, threading.Event()
    glance = database.glance

    async def slow(function, *arguments):
        found = await glance(function, *arguments)
        if function is store.look_up:
            await asyncio.to_thread(released.wait)
        return found

    monkeypatch.setattr(database, "glance", slow)
    server.pass_time(31)
    try:
        assert leads_to(server, alias) == TARGET
        server.delete(f"/v1/links/{alias}")
    finally:
        released.set()
    server.run(server.services.shortener.finder.close())
    assert leads_to(server, alias) == 410


def test_an_alias_is_free_again_only_after_its_quarantine(embed):
    server = embed()
    shorten(server, alias="poster", expires_in_days=1, idempotency_key="k")
    lasting = shorten(server)
    visit(server, "poster")
    assert server.get("/v1/links/poster")["clicks"] == 1

    def after(days):
        server.pass_time(days * DAY)
        server.run(server.services.shortener.clean_up())
        return leads_to(server, "poster"), server.count("links", "url <> ''"), server.count("link_clicks")

    assert after(30) == (410, 2, 1)
    assert after(2) == after(3640) == (410, 1, 0)
    assert server.http.post("/v1/links", json={"url": TARGET, "alias": "poster"}).status_code == 409
    assert after(11) == (404, 1, 0)
    assert leads_to(server, shorten(server, alias="poster", idempotency_key="k")) == leads_to(server, lasting)


def test_guessing_is_throttled_and_good_links_still_work(embed):
    server = embed(links={"misses": "3/minute", "cache_mb": 0.0001})
    alias = shorten(server)
    assert [leads_to(server, f"guess-{number}") for number in range(5)] == [404] * 3 + [429] * 2
    assert (leads_to(server, alias), int(visit(server, "guess").headers["retry-after"]) <= 60) == (
        TARGET,
        True,
    )
    server.pass_time(61)
    assert leads_to(server, "guess") == 404


@pytest.mark.parametrize(
    ("url", "blocked"),
    [
        ("https://BAD.example", True),
        ("http://a.b.bad.example.:8080/x", True),
        ("https://bücher.example", True),
        ("http://[2001:db8::1]:81", True),
        ("https://notbad.example/bad.example", False),
        ("https://bad.example.org", False),
    ],
)
def test_a_blocked_host_takes_in_its_subdomains_and_spellings(url, blocked):
    hosts = Links(blocked_hosts=["*.Bad.example", "BÜCHER.example", "[2001:db8:0::1]"]).blocked_hosts
    assert targets.is_blocked(targets.normalise(url), hosts) is blocked


def test_restarts_keep_clicks_apply_the_blocklist_and_honour_the_role(launch):
    server = launch(links={"base_url": "https://s.example"})
    good, bad = server.post("/v1/links", {"url": TARGET}), shorten(server, "https://www.bad.example")
    assert good["short_url"] == f"https://s.example/{good['alias']}"
    assert server.http.post("/v1/links", json={"url": good["short_url"]}).status_code == 422
    assert server.stop() == 0

    server.settings |= {"role": ["redirect"], "links": {"blocked_hosts": ["bad.example"]}}
    server.start()
    assert (server.http.get("/v1/links").status_code, server.http.get("/healthz").status_code) == (404, 200)
    assert (leads_to(server, bad), leads_to(server, good["alias"])) == (410, TARGET)
    assert server.stop() == 0

    server.settings["role"] = ["api"]
    server.start()
    assert [(link["state"], link["clicks"]) for link in server.items("/v1/links")] == [
        ("blocked", 0),
        ("active", 1),
    ]
    assert leads_to(server, good["alias"]) == 404
    assert server.http.post("/v1/links", json={"url": "https://bad.example"}).status_code == 422


def test_replies_keep_their_order_however_requests_are_cut(api):
    def get(alias, more=""):
        return f"GET /{alias} HTTP/1.1\r\nHost: x\r\nUser-Agent: {DESKTOP}\r\n{more}\r\n".encode()

    rows = "".join(f"{api.app}-{number},{TARGET}/{number}\n" for number in range(6))
    api.http.post("/v1/links/import", content=f"alias,url\n{rows}")
    first, second, third, fourth, hidden, last = (f"{api.app}-{number}" for number in range(6))
    pieces = [
        *(get(first), get("unknown"), get(second) + get(first), get(third)[:20], get(third)[20:]),
        # A body that looks like a request is still a body.
        *(get(fourth, f"Content-Length: {len(get(hidden))}\r\n"), get(hidden)),
        *(get(first), get(last, "Connection: close\r\n")),
    ]
    with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for number, piece in enumerate(pieces):
            connection.sendall(piece)
            if number:
                api.get("/healthz")  # By its answer, the server has read the piece.
        replies = connection.makefile("rb").read().decode()
    assert re.findall(r"location: \S+/(\d)|HTTP/1.1 (404)", replies) == [
        ("0", ""), ("", "404"), *((digit, "") for digit in "102305")
    ]  # fmt: skip


def test_no_name_of_this_machine_makes_a_loop(api):
    port = httpx.URL(api.url).port
    for host in ("localhost", "127.1", "[::1]"):
        assert api.http.post("/v1/links", json={"url": f"http://{host}:{port}/a"}).status_code == 422
        assert api.http.post("/v1/links", json={"url": f"http://{host}:1/a"}).status_code == 201
