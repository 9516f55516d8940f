"""The SDK and the commands, against a real server."""

import json
import shlex
from decimal import Decimal

import pytest
from watched import NO_CRAWLING, URL

from harness import eventually
from tidings import Tidings
from tidings.cli import main
from tidings.simulator import ShopSimulator, running

PAGE = b"""<title>Kettle</title><script type="application/ld+json">{"@type": "Product", "name": "Kettle",
"offers": {"@type": "Offer", "price": "49.90", "priceCurrency": "EUR"}}</script>
<h1>Kettle</h1><b>49,90 EUR</b>"""


@pytest.fixture
def tidings(capsys):
    def run(line, expect=0):
        code, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert code == expect, out + err
        return out + err

    return run


def test_a_shop_feeds_a_file_and_a_user_watches_it(launch, tidings, monkeypatch, tmp_path):
    server = launch(**NO_CRAWLING)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIDINGS_URL", server.url)
    monkeypatch.setenv("TIDINGS_API_KEY", server.key)
    (tmp_path / "a.csv").write_text(f"url;price;title\n{URL};1.299,00;Kettle\nnonsense;5;\n{URL}-2;free;\n")
    fed = json.loads(tidings("prices feed a.csv --currency eur --json", 3))
    assert (fed["accepted"], [error["line"] for error in fed["errors"]]) == (1, [3, 4])

    said = tidings(f"watch {URL}?utm_source=x --user ada --below 1000 --percent 50% -c inbox,email")
    assert "1,000 EUR or less, or a drop of 50%" in said
    assert "Alerts to  the inbox" in said and "ada has no address for email" in said
    (tmp_path / "a.csv").write_text(f"url,price\n{URL},€1400\n{URL},€900\n")
    assert "Fed 2 prices." in tidings("prices feed a.csv")
    eventually(lambda: "Kettle dropped to 900 EUR" in tidings("inbox ada"))
    assert "▇█▁  low 900 EUR, high 1,400 EUR" in tidings(f"prices history {URL}")
    assert "back in stock" in tidings("prices rule 1 --back-in-stock")
    assert "back in stock" in tidings("watches -u ada") == tidings("prices watches 1")
    assert "Rule for all" not in tidings("prices rule 1 --clear")
    assert "no unconfident reading" in tidings("watches confirm 1 -u ada", 1)
    assert "1,299.00 EUR" in tidings("watches show 1 -u ada")
    assert json.loads(tidings("prices crawl 1 --json"))["fed"] is False
    tidings("watches delete 1 -u ada")
    assert "Listed 1 product" in tidings(f"prices add {URL}-3")
    assert json.loads(tidings(f"prices remove {URL}-3 --json"))["listed"] is False
    assert "Kettle" in tidings("prices") and "Kettle" in tidings("prices show 1")
    assert len(json.loads(tidings("prices hosts --json"))) == len(server.items("/v1/prices/hosts"))
    assert "not public" in tidings("prices read http://127.0.0.1:9/ --server", 1)
    assert "plain amount" in tidings(f"watch {URL} -u ada --below 1,299", 2)

    with Tidings() as sdk:
        wide = [
            {"url": f"{URL}/{n}/{'x' * 7000}", "price": Decimal(n), "currency": "EUR"} for n in range(700)
        ]
        fed = sdk.feed_prices([*wide, {"url": URL, "price": -1, "currency": "EUR"}])
        assert (fed.accepted, fed.errors[0].index) == (700, 700)
        assert sdk.watch_many([{"user": "bob", "url": URL}]).accepted == 1
        (watch,) = sdk.watches("bob")
        assert [change.price for change in sdk.watch_history("bob", watch.id)] == [900, 1400, 1299]


def test_reading_a_page_says_what_was_read_and_heeds_robots(tidings, tmp_path):
    shop, other, down = ShopSimulator(), ShopSimulator(), ShopSimulator()
    shop.disallow, other.disallow = ["/private"], ["/hidden"]
    down.pages["/robots.txt"] = down.FAIL
    with running(shop), running(other), running(down):
        said = tidings(f"prices read {shop.redirect('/k', other.sell('/kettle', '49.90', currency='EUR'))}")
        assert "49.90 EUR" in said and "JSON-LD" in said and "Confident  yes" in said
        for url in (
            shop.sell("/private", "1.00"),
            shop.redirect("/a", "/private"),
            shop.redirect("/b", other.sell("/hidden", "1.00")),
            down.sell("/c", "1.00"),
        ):
            assert "robots.txt" in tidings(f"prices read {url}", 1)
        assert "404" in tidings(f"prices read {shop.url('/gone')}", 1)
        assert "loop" in tidings(f"prices read {shop.redirect('/loop', '/loop')}", 1)
    assert {"/private", "/hidden", "/c"}.isdisjoint(shop.paths() + other.paths() + down.paths())
    (tmp_path / "saved.html").write_bytes(PAGE)
    assert json.loads(tidings(f"prices read {URL} --file {tmp_path}/saved.html --json"))["amount"] == "49.90"
