import gzip
import itertools

from crawled import checked, history, product_when

from harness import eventually
from tidings.simulator import Answer, Content, Item
from tidings.simulator.shop import HTML

GZIP = HTML | {"content-encoding": "gzip"}


def test_a_bad_page_ends_as_a_failed_check_with_a_reason_and_the_history_stays(serve, crawl):
    bad = [
        (Content(headers=HTML, stream=lambda: itertools.repeat(b"<p>more</p>" * 10_000)), "10 MB"),
        (Content(headers=HTML, body=b" " * (11 << 20)), "10 MB"),
        (Content(headers=GZIP, body=gzip.compress(b" " * (30 << 20))), "10 MB"),
        (Content(headers=GZIP, body=b"not gzip"), "badly compressed"),
        (Content(headers={"content-type": "application/pdf"}, body=b"%PDF"), "application/pdf, not HTML"),
        (Content(body=b"\x89PNG\r\n\x1a\n\0\0\0"), "not an HTML page"),
        (Answer(200, "<html>", HTML | {"content-length": "999"}), "cut off"),
        (Answer(302, headers={"location": "/a"}), "loop"),
        (Answer(302, headers={"location": "/b"}), "loop"),
        (Answer(302, headers={"location": "ftp://127.0.0.1/a"}), "no http or https address"),
        (Answer(302), "no http or https address"),
        (Answer(drop=True), "closed before an answer"),
        (Answer(500), "HTTP 500"),
    ]
    shops, server = [serve() for _ in bad], crawl()
    products = checked(server, *(shop.sell("/a", "30.00") for shop in shops))
    for shop, (answer, _) in zip(shops, bad, strict=True):
        shop.pages["/a"] = answer
        shop.redirect("/b", "/c")
        shop.redirect("/c", "/b")
    server.pass_time(2 * 3600)
    for product, (_, reason) in zip(products, bad, strict=True):
        assert reason in product_when(server, product["id"], state="failed", price="30.00")["reason"]
        assert history(server, product["id"]) == ["30.00"]


def test_a_page_that_drips_or_never_comes_ends_at_the_timeout(serve, crawl):
    dripping, silent = serve(), serve()
    dripping.pages["/a"] = Content(headers=HTML, stream=lambda: itertools.repeat(b" "), pause=0.05)
    silent.hang("/a", None)
    for product in checked(crawl(timeout=1), dripping.url("/a"), silent.url("/a")):
        assert (product["state"], "within 1 s" in product["reason"]) == ("failed", True)


def test_the_guard_holds_on_redirects_and_for_reading_once(serve, crawl, monkeypatch):
    shop, server = serve(), crawl()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("tidings.simulator.base.HOST", "127.0.0.2")
        inside = serve()
    url = f"http://127.0.0.2:{inside.port}/a"
    [product] = checked(server, shop.redirect("/a", url))
    assert (product["state"], "not public" in product["reason"]) == ("failed", True)
    refused = server.http.post("/v1/prices/read", json={"url": url})
    assert (refused.status_code, "`url`" in refused.json()["detail"]) == (422, True)
    assert inside.connections == 0


def test_a_missing_page_and_a_redirect_to_the_home_page_are_not_found(serve, crawl):
    shop = serve()
    shop.sell("/", "1.00", title="Today's offer")
    products = checked(crawl(), shop.url("/gone"), shop.redirect("/old", "/", 301))
    assert [(product["state"], product["price"]) for product in products] == [("not_found", None)] * 2


def test_a_redirect_counts_only_while_it_leads_to_the_same_product(serve, crawl):
    shop, server = serve(), crawl()
    paths = ("/replaced", "/moved", "/translated")
    urls = [*(shop.sell(path, "100.00") for path in paths), shop.redirect("/short", "/replaced")]
    ids = [server.post("/v1/users/ada/watches", {"url": url})["product"] for url in urls]
    for product in ids:
        product_when(server, product, price="100.00")
    shop.redirect("/replaced", shop.sell("/mini", "60.00", title="Desk lamp mini"), 301)
    shop.redirect("/moved", shop.sell("/lamps/desk", "80.00", title="Desk Lamp"), 301)
    shop.redirect("/translated", shop.sell("/de/translated/", "90.00", title="Tischlampe"))
    server.pass_time(2 * 3600)
    for product in (ids[0], ids[3]):
        found = product_when(server, product, state="not_found")
        assert (found["price"], found["title"], "another" in found["reason"]) == ("100.00", "Desk lamp", True)
    eventually(lambda: len(server.inbox("ada")) > 1)
    assert sorted(item["data"]["price"] for item in server.inbox("ada")) == ["80.00", "90.00"]


def test_large_pages_are_read_in_another_process_which_outlasts_one_that_is_too_intricate(serve, crawl):
    shop, server = serve(), crawl(parsers=1)
    page = Item("44.00").page().replace(b"</body>", b"<p>A line of the small print.</p>" * 5000 + b"</body>")
    shop.pages["/large"] = shop.pages["/later"] = Content(headers=GZIP, body=gzip.compress(page))
    shop.pages["/deep"] = Content(headers=HTML, body=b"<div><b><i>" * 300_000)
    large, deep = checked(server, shop.url("/large"), shop.url("/deep"))
    assert (large["price"], deep["price"], bool(deep["reason"])) == ("44.00", None, True)
    assert checked(server, shop.url("/later"))[0]["price"] == "44.00"


def test_a_deep_drop_is_fetched_again_whole_before_it_alerts(serve, crawl):
    shop, server = serve(), crawl()
    watch = server.post("/v1/users/ada/watches", {"url": shop.sell("/a", "100.00")})
    product_when(server, watch["product"], price="100.00")
    shop.sell("/a", "9.00")
    server.pass_time(2 * 3600)
    assert [item["data"]["price"] for item in eventually(lambda: server.inbox("ada"))] == ["9.00"]
    assert ["if-none-match" in request.headers for request in shop.attempts[1:]] == [False, True, False]
