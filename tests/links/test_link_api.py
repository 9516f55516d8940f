"""Making, listing, changing and deleting links."""

import csv
import io
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from visiting import TARGET, leads_to, refusal, shorten, visit

from embedded import in_seconds
from harness import PUBLIC_URL, Api
from tidings.links import aliases, store
from tidings.server import ALL_ROUTES


def test_a_link_works_once_it_is_answered(api):
    response = api.http.post("/v1/links", json={"url": TARGET})
    link = response.json()
    assert response.status_code == 201 and re.fullmatch("[0-9a-zA-Z]{8}", link["alias"])
    assert (link["short_url"], link["expires_at"]) == (f"{PUBLIC_URL}/{link['alias']}", None)
    assert api.get(f"/v1/links/{link['alias']}") == link
    assert [leads_to(api, link["alias"] + end) for end in ("", "/", "?utm=1", "x")] == [TARGET] * 3 + [404]


def test_a_target_is_normalised_as_a_browser_would(api):
    for given, kept in {
        " HTTPS://Bücher.example:443/a/../b c": "https://xn--bcher-kva.example/b%20c",
        "https://a.example/?q=a%2Fb+c&&x=%7e#é": "https://a.example/?q=a%2Fb+c&&x=%7e#%C3%A9",
        "https://a.example/\r\nSet-Cookie: <b>": "https://a.example/Set-Cookie:%20%3Cb%3E",
        "http://127.0.0.1:9/@me": "http://127.0.0.1:9/@me",
        "https://tidings.example:8443": "https://tidings.example:8443/",
        "https://a.example/" + "x" * 8174: "https://a.example/" + "x" * 8174,
    }.items():
        assert leads_to(api, shorten(api, given)) == kept


def test_bad_input_is_refused_by_name(api):
    urls = ["", "a.example", "javascript:alert(1)", "ftp://a.example", "https://", "https://u:p@a.example"]
    urls += [
        f"{PUBLIC_URL}/x",
        "http://TIDINGS.example./x",
        api.url,
        TARGET + "x" * 8192,
        TARGET + "é" * 2000,
    ]
    names = ["", "a/b", "a b", "..", "a.", "a?b", "%41", "a\n", "x" * 101, "docs", "V1", "Console", "sw.js"]
    cases = [("url", url) for url in urls] + [("alias", name) for name in names]
    cases += [
        ("expires_at", at) for at in (in_seconds(-1), "2999-01-01T00:00:00", "9999-12-31T23:59:59-23:00")
    ]
    cases += [("expires_in_days", 0), ("expires_in_days", 1e9), ("title", "a\nb")]
    for field, value in cases:
        status, detail = refusal(api.http.post("/v1/links", json={"url": TARGET, field: value}))
        assert status == 422 and field in detail, (field, value)
    assert api.items("/v1/links") == []


def test_no_route_can_be_shadowed():
    first_segments = {route.path.split("/")[1] for route in ALL_ROUTES} - {""}
    assert [segment for segment in first_segments if not aliases.is_reserved(segment)] == []


def test_every_alias_that_is_accepted_redirects(embed):
    server, chance = embed(), random.Random(6)
    names = {"".join(chance.choices("aZ0._~-/%é ", k=chance.randint(1, 3))) for _ in range(300)}
    items = [{"url": TARGET, "alias": name} for name in [*sorted(names), "batch", "import", "x" * 100]]
    accepted = [
        item["alias"] for item in server.post("/v1/links/batch", {"items": items})["items"] if "alias" in item
    ]
    assert 30 < len(accepted) < len(items)
    for alias in accepted:
        assert leads_to(server, alias) == server.get(f"/v1/links/{alias}")["url"] == TARGET


def test_one_of_many_racing_for_an_alias_gets_it(api):
    def claim(number):
        return api.http.post("/v1/links", json={"url": f"{TARGET}/{number}", "alias": api.app}).status_code

    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(claim, range(16)))
    assert sorted(statuses) == [201] + [409] * 15
    assert leads_to(api, api.app) == f"{TARGET}/{statuses.index(201)}"


def test_a_generated_alias_that_is_taken_is_drawn_again(embed, monkeypatch):
    server = embed(links={"alias_length": 5})
    taken, generate = shorten(server), aliases.generate
    unlucky = iter([[taken], [taken]])
    monkeypatch.setattr(aliases, "generate", lambda *arguments: next(unlucky, None) or generate(*arguments))
    second = shorten(server, f"{TARGET}/2")
    assert (len(second), leads_to(server, taken), leads_to(server, second)) == (5, TARGET, f"{TARGET}/2")


def test_a_repeat_under_an_idempotency_key_gives_the_same_link(api):
    def create(url):
        return api.http.post(
            "/v1/links", json={"url": url, "expires_in_days": 3}, headers={"Idempotency-Key": "k"}
        )

    with ThreadPoolExecutor(8) as pool:
        (link,) = {response.text for response in pool.map(create, [TARGET] * 8)}
    assert create(TARGET + "/other").status_code == 409
    (stored,) = api.items("/v1/links")
    assert stored["alias"] in link
    api.delete(f"/v1/links/{stored['alias']}")
    assert create(TARGET).status_code == 409


def test_each_item_of_a_batch_stands_alone(api):
    mine = {"url": TARGET, "alias": f"{api.app}-b"}
    keyed = {"url": TARGET, "idempotency_key": "same"}
    body = {"items": [mine, mine, {"url": "nope"}, keyed, keyed, *[{"url": TARGET}] * 300]}
    first, again = (
        api.http.post("/v1/links/batch", json=body, headers={"Idempotency-Key": "k"}).json()["items"]
        for _ in range(2)
    )
    assert first == again and first[3] == first[4]
    assert [item.get("error", {}).get("status") for item in first[:4]] == [None, 409, 422, None]
    assert len(api.items("/v1/links", limit=100)) == 302
    assert len(api.http.get("/v1/links.csv").text.splitlines()) == 303


def test_search_takes_its_text_literally_and_goes_on_over_pages(embed, monkeypatch):
    server = embed()
    monkeypatch.setattr(store, "_SEARCHED_AT_ONCE", 3)
    made = [shorten(server, title="50% Off!" if number % 4 == 0 else "500 off") for number in range(10)]
    for limit in (1, 50):
        assert [link["alias"] for link in server.items("/v1/links", search="0% off!", limit=limit)] == made[
            8::-4
        ]
    assert len(server.items("/v1/links", search="SHOP.example")) == 10


def test_a_change_or_a_delete_holds_at_once(api):
    alias = shorten(api, title="Sale", expires_in_days=1)
    assert leads_to(api, alias) == TARGET
    changed = api.request("PATCH", f"/v1/links/{alias}", {"url": "https://b.example", "expires_at": None})
    assert (changed["title"], changed["expires_at"], leads_to(api, alias)) == (
        "Sale",
        None,
        "https://b.example/",
    )
    for bad in ({"url": PUBLIC_URL}, {"url": None}, {"expires_at": in_seconds(-5)}, {"alias": "other"}):
        assert api.http.patch(f"/v1/links/{alias}", json=bad).status_code == 422

    api.delete(f"/v1/links/{alias}")
    gone = visit(api, alias)
    assert gone.status_code == 410 and "no longer works" in gone.text
    assert (api.http.get(f"/v1/links/{alias}").status_code, api.items("/v1/links")) == (404, [])
    assert api.http.post("/v1/links", json={"url": TARGET, "alias": alias}).status_code == 409


def test_another_app_sees_nothing_of_a_link_but_cannot_have_its_alias(api, shared_server):
    alias = shorten(api)
    for method, end in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("GET", "/stats"), ("GET", "/qr")]:
        assert shared_server.http.request(method, f"/v1/links/{alias}{end}").status_code == 404
    assert alias not in shared_server.http.get("/v1/links.csv").text
    assert shared_server.http.post("/v1/links", json={"url": TARGET, "alias": alias}).status_code == 409


def test_an_export_holds_no_formula(api):
    shorten(api, "https://a.example/;=1+1", alias=f"-{api.app}", title='=HYPERLINK("x")')
    text = api.http.get("/v1/links.csv").text
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["alias"], row["title"]) == (f"'-{api.app}", '\'=HYPERLINK("x")')
    assert '"https://a.example/;=1+1"' in text


@pytest.mark.parametrize(("kind", "media_type"), [("svg", "image/svg+xml"), ("png", "image/png")])
def test_a_qr_code_holds_the_short_url(api, kind, media_type):
    import segno

    alias, expected = shorten(api), io.BytesIO()
    segno.make_qr(f"{PUBLIC_URL}/{alias}", error="m").save(expected, kind=kind, scale=3, light="white")
    response = api.http.get(f"/v1/links/{alias}/qr", params={"format": kind, "scale": 3})
    assert (response.headers["content-type"], response.content) == (media_type, expected.getvalue())


def test_users_may_not_make_links_by_default(api):
    user = Api(api.url, api.post("/v1/users/ada/tokens")["token"])
    status, detail = refusal(user.http.post("/v1/me/links", json={"url": TARGET}))
    assert status == 403 and "users_create" in detail


def test_a_user_makes_a_limited_number_of_links_and_sees_only_those(launch):
    server = launch(links={"users_create": True, "per_user": "2/hour"}, public_url=None)
    ada, bob = (Api(server.url, server.post(f"/v1/users/{name}/tokens")["token"]) for name in ("ada", "bob"))
    body = {"url": TARGET, "idempotency_key": "k"}
    hers, his = ada.post("/v1/me/links", body), bob.post("/v1/me/links", body)
    assert hers["short_url"] == f"{server.url}/{hers['alias']}" != his["short_url"]

    second = ada.post("/v1/me/links", {"url": TARGET})
    limited = ada.http.post("/v1/me/links", json={"url": TARGET})
    assert limited.status_code == 429 and int(limited.headers["retry-after"]) > 3000
    assert ada.http.delete(f"/v1/me/links/{his['alias']}").status_code == 404
    ada.delete(f"/v1/me/links/{second['alias']}")
    assert ada.items("/v1/me/links") == [hers]

    server.delete("/v1/users/ada")
    assert server.items("/v1/links") == [his]
    assert leads_to(server, hers["alias"]) == 410
