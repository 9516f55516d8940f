"""Pages built to stall or break a reader. Several would take an unguarded parser hours."""

import json
import random

import pytest

from tidings.prices import read_page
from tidings.prices.reader import markup, product_links

URL = "https://shop.example/products/kettle?variant=12345"
TOP = b"<title>Kettle</title><h1>Kettle</h1>"
MB = 1_000_000


def numbered(pattern, count):
    return b"".join(pattern % n for n in range(count))


def ld(text):
    return b'<script type="application/ld+json">%b</script>' % text


HOSTILE = {
    "empty": lambda: b"",
    "binary": lambda: random.Random(1).randbytes(2 * MB),
    "deep": lambda: b"<div>" * MB,
    "deep heading": lambda: b"<div>" * 19_000 + TOP,
    "deep headings": lambda: b"<h2 class=title><span>x " * 9000,
    "deep behind stray ends": lambda: b"</div>" * 20_000 + b"<div><!--</div>--></p>" * 100_000,
    "wide": lambda: b"<p>x</p>" * MB,
    "open formatting": lambda: b"<p>" + numbered(b"<b a=%d>", 5000) + b"<p>x" * 10_000,
    "attributes": lambda: b"<a " + numbered(b"a%d ", 500_000) + b">",
    "attributes on the body": lambda: numbered(b"<body a%d>", 100_000),
    "tag names": lambda: numbered(b"<x%d>", 300_000),
    "open tags": lambda: b"<a" * MB,
    "open quotes": lambda: b'<a x="' * MB,
    "open scripts": lambda: b"<script " * MB,
    "scripts": lambda: b"<script>1</script>" * 500_000,
    "open comments": lambda: b"<!--" * MB,
    "digits": lambda: b"<p class=price>" + b"1" * 9 * MB,
    "separators": lambda: b"<p class=price>$" + b"1,1 ." * MB,
    "numbers": lambda: b"<p>1 2 3 4 5 6 7 8 9</p>" * 100_000,
    "deep JSON": lambda: ld(b'{"offers":[' * 100_000),
    "long JSON": lambda: ld(b"[" + b'{"offers":{}},' * 100_000 + b"1]"),
    "open JSON strings": lambda: ld(b"{" + b'\\"/*, ' * 300_000),
    "JSON references": lambda: ld(
        b'[{"@id":"a","offers":[%b{}]},' % (b'{"@id":"a"},' * 999)
        + b'{"hasVariant":[%b{}]},' % (b'{"@id":"a"},' * 999) * 99
        + b"{}]"
    ),
    "state": lambda: b"<script>" + b'{"name":"Kettle","id":12345,"price":{' * 200_000,
    "nested microdata": lambda: (
        b'<div itemprop="name" itemtype="x"><i itemprop="price">x</i>' * 1500 + b"y" * MB
    ),
    "links": lambda: b'<div><a href="/x">' * 3000 + b"y" * MB,
}


@pytest.mark.parametrize("build", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_page_ends_with_a_state(build):
    html = TOP + build()
    for url in (URL, "https://www.amazon.com/dp/B000000001"):
        reading = read_page(html, url)
        assert (reading.state, reading.amount) == ("no_offer", None)
    assert product_links(html, URL, 5) == []


def test_the_parser_gets_nothing_past_the_depth_limit():
    assert markup.safe_part(b"<div>" * 100_000).count(b"<") == markup.MAX_DEPTH


def test_a_price_above_the_trouble_is_still_read():
    assert read_page(TOP + b"<p>$24</p>" + b"<div>" * 100_000, URL).amount == 24


@pytest.mark.parametrize(
    "value", [b"NaN", b"1e999", b'"1e999"', b"-Infinity", b"-5", b"true", b"[[]]", b"9" * 5000]
)
def test_an_impossible_price_is_no_price(value):
    assert read_page(TOP + ld(b'{"offers":{"price":%b,"priceCurrency":"USD"}}' % value), URL).amount is None


def test_a_title_is_always_storable():
    reading = read_page(ld(rb'{"name":"a\ud800\u0000b","offers":{"price":1}}'), URL)
    assert reading.title.encode() == "a\ufffd\ufffdb".encode()


def test_any_shape_of_structured_data_gives_a_reading():
    chance = random.Random(7)
    keys = "offers price lowPrice highPrice priceSpecification hasVariant name url sku @id itemOffered"
    leaves = [None, True, 0, 1.5, "1.299", "24", "", "Kettle", "http://[", "?variant=12345", "12345"]

    def shape(depth):
        kind = chance.random()
        if not depth or kind < 0.3:
            return chance.choice(leaves)
        if kind < 0.45:
            return [shape(depth - 1) for _ in range(3)]
        return {key: shape(depth - 1) for key in chance.sample(keys.split(), 5)}

    for _ in range(500):
        reading = read_page(TOP + b"<p>$24</p>" + ld(json.dumps(shape(4)).encode()), URL)
        assert reading.amount is None or reading.amount > 0


def test_any_jumble_of_markup_gives_a_reading():
    chance = random.Random(7)
    pieces = (
        b"<h1>|</h1>|<h2>|Related|<p class=price>|<div class>|<div id>"
        b"|</div>|<s>|<sup>|<a href>|<a href=/b><img>|$|24"
        b"|,|50|-|\xe2\x82\xac|\xff|\x00|&#x200b;|<meta property=og:price content=3>"
        b"|<meta name>|<b itemprop=price>"
        b"|<i itemprop>|<i itemtype=Offer>|<table>|<svg>|<template>|<frameset>"
        b"|Sold out|<input type=submit value>"
        b"|<html lang>|<meta charset=utf-8>|<span id='price'>|<li>|<base href>"
    ).split(b"|")
    for _ in range(1500):
        html = b"".join(chance.choices(pieces, k=25))
        url = chance.choice([URL, "", "http://[", "https://amazon.de/dp/B000000001"])
        reading = read_page(html, url, selector=chance.choice([None, None, "p"]))
        assert reading.amount is None or reading.amount > 0
        assert len(product_links(html, url, 1)) <= 1
