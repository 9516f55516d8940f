import json
from decimal import Decimal

import msgspec
import pytest
from crawled import checked, name_of, product_when

from harness import eventually
from tidings.errors import CannotStart
from tidings.prices.sources.catalogue import Sources
from tidings.prices.sources.json_api import JsonApiSource
from tidings.prices.sources.json_fields import read_json
from tidings.settings.crawler import Crawler, JsonApi
from tidings.simulator import Answer, KeepaSimulator, Listing, WebhookSimulator
from tidings.simulator.shop import HTML

API = {"match": "https://shop.example/p/{sku}", "url": "https://api.example/v1/{sku}", "price": "price"}


def api(**fields):
    return msgspec.convert(API | {"default_currency": "EUR"} | fields, JsonApi)


@pytest.mark.parametrize(
    ("body", "fields", "expected"),
    [
        ('{"price": 19.90}', {}, {"amount": Decimal("19.90"), "currency": "EUR", "confident": True}),
        ('{"price": "1.299,00 €"}', {}, {"amount": Decimal(1299)}),
        (
            '{"price": 1990, "c": "gbp"}',
            {"decimals": 2, "currency": "c"},
            {"amount": Decimal("19.9"), "currency": "GBP"},
        ),
        ('{"a": [{"p": 1}, {"p": 2}]}', {"price": "$.a[1].p"}, {"amount": 2}),
        ('{"a": [{"id": 6, "p": 1}, {"id": 7, "p": 2}]}', {"price": "a[id={sku}].p"}, {"amount": 2}),
        ('{"7": {"p": 3}}', {"price": "{sku}.p"}, {"amount": 3}),
        ('{"a": [{"p": 1}, {"p": 2}]}', {"price": "a[*].p"}, {"state": "ambiguous", "amount": None}),
        ('{"price": 5, "s": 0}', {"available": "s"}, {"state": "ok", "available": False}),
        ('{"price": 5, "s": "https://schema.org/InStock"}', {"available": "s"}, {"available": True}),
        ('{"price": 5, "s": "ask us"}', {"available": "s"}, {"state": "failed"}),
        ('{"price": null}', {}, {"state": "no_offer"}),
        ('{"cost": 5}', {}, {"state": "failed"}),
        ('{"price": -5}', {}, {"state": "failed"}),
        ('{"price": true}', {}, {"state": "failed"}),
        ('{"price": 1e999}', {}, {"state": "failed"}),
        ("<html>", {}, {"state": "failed"}),
        pytest.param("[" * 100_000, {}, {"state": "failed"}, id="deep"),
    ],
)
def test_fields_are_read_by_their_paths(body, fields, expected):
    found = read_json(body.encode(), "https://shop.example/p/7", "shop", api(**fields), {"sku": "7"}, 0)
    assert msgspec.structs.asdict(found).items() >= expected.items()


def test_a_users_url_stays_in_its_place_in_the_apis():
    source = JsonApiSource("shop", api(url="https://api.example/v1/{sku}?page={url}"), None)
    asked = source.request(["https://shop.example/p/a%2F..%3Fb=1"]).url
    assert asked.startswith(
        "https://api.example/v1/a%2F..%3Fb%3D1?page=https:%2F%2Fshop.example%2Fp%2Fa%252F"
    )
    for other in (
        "https://shop.example/p/%2E%2E",
        "https://shop.example/p/7?size=m",
        "https://shopxexample/p/7",
    ):
        assert source.group(other) is None


class PriceApi(WebhookSimulator):
    """Answers a request that has its key with whatever is scripted."""

    def refusal(self, arrival):
        return None if arrival.headers.get("x-key") == "secret" else Answer(401, "no key")


def test_an_api_serves_the_products_that_match_and_the_shop_is_not_asked(serve, crawl):
    shop, service = serve(), serve(PriceApi())
    reply = {"item": {"name": "Kettle", "cents": 2450, "stock": 3, "similar": ["/p/2"]}}
    service.script("/v1/1", Answer(200, json.dumps(reply)))
    service.gone("/v1/2")
    section = {
        "match": shop.url("/p/{sku}"),
        "url": service.url("/v1/{sku}"),
        "headers": {"X-Key": "secret"},
        "price": "item.cents",
        "decimals": 2,
        "default_currency": "GBP",
        "title": "item.name",
        "available": "item.stock",
        "related": "item.similar[*]",
    }
    server = crawl(apis={"mine": section}, discover=5)
    [product] = checked(server, shop.url("/p/1"))
    assert product.items() >= {"price": "24.50", "currency": "GBP", "title": "Kettle", "state": "ok"}.items()
    [related] = server.get("/v1/products", url=shop.url("/p/2"))["items"]
    product_when(server, related["id"], state="not_found")
    assert shop.attempts == []


def test_an_api_on_a_host_that_users_choose_is_held_to_robots_txt(serve, crawl):
    shop = serve(disallow=["/p/2.json"])
    shop.pages["/p/1.json"] = Answer(200, '{"price": "3.50"}')
    section = API | {"match": "http://{host}/p/{sku}", "url": "http://{host}/p/{sku}.json"}
    products = checked(
        crawl(apis={"any": section | {"default_currency": "USD"}}), shop.url("/p/1"), shop.url("/p/2")
    )
    assert [(product["state"], product["price"]) for product in products] == [
        ("ok", "3.50"),
        ("forbidden", None),
    ]


def amazon(market, number):
    return f"https://www.amazon.{market}/dp/B{number:09}"


def test_keepa_is_asked_in_batches_for_each_marketplace(serve, crawl):
    keepa = serve(KeepaSimulator())
    keepa.listings = {(1, f"B{n:09}"): Listing(amazon=2000 + n, new=2500, used=100) for n in range(150)}
    keepa.listings[5, "B000000001"] = Listing(new=4900)
    keepa.listings[3, "B000000001"] = Listing(used=900)
    keepa.listings[3, "B000000002"] = Listing(product_type=5)
    server = crawl(keepa=keepa.section, host_rate=5)
    others = [amazon("co.jp", 1), amazon("de", 1), amazon("de", 2), amazon("de", 3)]
    products = checked(server, *others, *(amazon("com", n) for n in range(150)))
    assert [(p["state"], p["price"], p["currency"]) for p in products[:5]] == [
        ("ok", "4900", "JPY"),
        ("no_offer", None, None),
        ("ambiguous", None, None),
        ("not_found", None, None),
        ("ok", "20.00", "USD"),
    ]
    assert products[-1]["price"] == "21.49"
    assert len(keepa.attempts) < 10


def test_keepa_is_not_asked_while_it_has_no_tokens(serve, crawl):
    keepa = serve(KeepaSimulator(), tokens=1, refill_seconds=0.5)
    keepa.listings = {(domain, "B000000001"): Listing(new=1000, buy_box=1100) for domain in (1, 3)}
    server = crawl(keepa=keepa.section | {"buy_box": True}, host_rate=5)
    assert [p["price"] for p in checked(server, amazon("com", 1), amazon("de", 1))] == ["11.00", "11.00"]


def test_a_wrong_keepa_key_is_named_but_never_shown(serve, crawl, caplog):
    caplog.set_level("DEBUG", "tidings")
    keepa = serve(KeepaSimulator())
    server = crawl(keepa=keepa.section | {"key": "mistyped-secret"})
    [product] = checked(server, amazon("com", 1))
    assert (product["state"], "`key` in `[crawler.keepa]`" in product["reason"]) == ("failed", True)
    assert "mistyped-secret" not in f"{product} {server.get('/v1/prices/hosts')} {caplog.text}"
    keepa.violations.remove("an unknown key")


def test_keepa_names_related_products(serve, crawl):
    keepa = serve(KeepaSimulator())
    keepa.listings[1, "B000000001"] = Listing(new=100, bought_with=["B000000002"], variations=["B000000003"])
    server = crawl(keepa=keepa.section, discover=5)
    checked(server, amazon("com", 1))
    assert [p["url"] for p in server.items("/v1/products")] == [amazon("com", n) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("settings", "total"),
    [
        ({}, 1),
        ({"discover": 2}, 3),
        ({"discover": 2, "discover_depth": 2}, 7),
        ({"discover": 2, "discover_depth": 9, "discover_per_host": 4}, 5),
    ],
)
def test_discovery_is_opt_in_and_bounded(serve, crawl, settings, total):
    shop, server = serve(), crawl(**settings)
    for number in range(100):
        shop.sell(
            f"/products/{1000 + number}",
            "5.00",
            related=[f"/products/{1000 + 3 * number + n}" for n in (1, 2, 3)],
        )
    checked(server, shop.url("/products/1000"))
    eventually(lambda: server.count("crawls", "checked_at = 0") == 0)
    assert (server.count("products"), len(shop.attempts)) == (total, total + 1)


def test_a_hosts_selector_says_where_its_price_is(serve, crawl):
    shop = serve()
    page = "<html><body><h1>Lamp</h1><p class='price'>$80.00</p><b id='members'>$72.00</b></body></html>"
    shop.pages["/a"] = Answer(200, page, HTML)
    [product] = checked(crawl(hosts={name_of(shop): {"selector": "#members"}}), shop.url("/a"))
    assert (product["price"], product["confident"]) == ("72.00", True)


def test_a_selector_that_is_not_css_stops_the_start():
    with pytest.raises(CannotStart, match=r"shop\.example.*not a CSS selector"):
        Sources(msgspec.convert({"hosts": {"shop.example": {"selector": "p[["}}}, Crawler))
