from collections import Counter
from itertools import pairwise

import msgspec
import pytest

from tidings.prices.crawler import timing
from tidings.prices.crawler.timing import Pace
from tidings.prices.sources.contract import host_of
from tidings.settings.crawler import Crawler

HOUR = 3_600_000


def test_products_checked_together_are_next_checked_evenly_over_the_interval():
    now = 1_700_000_123_456
    waits = [timing.next_check(product, now, HOUR) - now for product in range(1, 6001)]
    assert HOUR // 2 <= min(waits) <= max(waits) < HOUR * 3 // 2
    by_minute = Counter((wait - HOUR // 2) // 60_000 for wait in waits)
    assert len(by_minute) == 60
    assert all(95 <= count <= 105 for count in by_minute.values())


def test_a_late_check_does_not_shift_the_next():
    due = timing.next_check(7, 0, HOUR)
    assert timing.next_check(7, due + 90_000, HOUR) == due + HOUR


def test_more_watchers_never_weigh_less_nor_outrank_a_new_watch():
    weights = [timing.weight(watchers) for watchers in [*range(100), 10**6, 10**12]]
    assert weights == sorted(weights)
    assert weights[-1] < timing.URGENT


@pytest.mark.parametrize(("trouble", "first"), [("failing", [10, 20, 40]), ("blocked", [20, 80, 320])])
def test_rests_grow_up_to_six_hours(trouble, first):
    rest, seconds = None, []
    for _ in range(30):
        now = rest.until if rest else 0
        rest = timing.back_off(rest, trouble, "why", now, 5000, HOUR)
        seconds.append((rest.until - now) / 1000)
    assert seconds[:3] == first
    assert all(a <= b for a, b in pairwise(seconds))
    assert seconds[-1] == 6 * 3600


def test_a_later_strike_never_shortens_the_wait_that_was_asked_for():
    asked = timing.at_least(timing.back_off(None, "throttled", "why", 0, 5000, HOUR), 0, 86_400)
    assert timing.back_off(asked, "failing", "why", 10, 5000, HOUR).until >= 86_400_000


def test_a_gap_is_counted_from_when_the_host_must_have_had_the_request():
    pace = Pace(5, reached_at=-100)
    request = pace.start(0)
    assert pace.next_at == float("inf")
    pace.sent(request, 2)
    assert pace.next_at == 12
    pace.heard(request, 2.5)
    assert pace.next_at == 7.5
    pace.start(7.5)
    assert not pace.heard(request, 8)


def test_a_crawl_delay_counts_from_the_answer_even_at_a_host_that_had_no_gap_to_speak_of():
    pace = Pace(1e-6, reached_at=-100)
    request = pace.start(0)
    assert pace.next_at == 1e-6
    pace.sent(request, 0.5)
    pace.heard(request, 1)
    pace.gap = 2
    assert pace.next_at == 3


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://shop.example/a", "shop.example"),
        ("http://shop.example./a", "shop.example"),
        ("https://me:pw@shop.example.:8443/a@b", "shop.example:8443"),
    ],
)
def test_spellings_of_a_host_share_its_rate(url, host):
    assert host_of(url) == host


def test_a_hosts_settings_hold_for_its_subdomains_and_the_most_specific_wins():
    hosts = {"Shop.Example": {"rate": 2, "zone": "eu"}, "slow.shop.example": {"rate": 0.1}}
    settings = msgspec.convert({"hosts": hosts}, Crawler)
    names = ("www.shop.example:8443", "slow.shop.example", "myshop.example")
    assert [(settings.rate_of(n), settings.zone_of(n)) for n in names] == [
        (2, "eu"),
        (0.1, "eu"),
        (0.2, "default"),
    ]


API = {
    "match": "https://shop.example/p/{sku}",
    "url": "https://api.example/{sku}",
    "price": "p",
    "currency": "c",
}


@pytest.mark.parametrize(
    ("section", "named"),
    [
        ({"host_rate": 0}, "host_rate"),
        ({"contact": "me\r\nX: y"}, "contact"),
        ({"hosts": {"https://shop.example/": {}}}, "not a host name"),
        ({"apis": {"a": API | {"url": "https://api.example/{id}"}}}, "which `match` does not have"),
        ({"apis": {"a": API | {"currency": None}}}, "default_currency"),
        ({"apis": {"a": API | {"url": "https://{sku}.example/", "headers": {"Key": "k"}}}}, "fixed host"),
    ],
)
def test_a_bad_setting_names_itself(section, named):
    with pytest.raises(msgspec.ValidationError, match=named):
        msgspec.convert(section, Crawler)
