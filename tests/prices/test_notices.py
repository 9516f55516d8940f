"""Silence must mean that there was no drop."""

import pytest
from watched import DAY, NO_CRAWLING, Watched

from embedded import embed  # noqa: F401


@pytest.fixture
def server(embed):  # noqa: F811
    return embed(**NO_CRAWLING)


def test_a_watch_whose_first_check_fails_says_so_once(server):
    for state in ("blocked", "forbidden", "ambiguous", "not_found", "unconfident"):
        kettle = Watched(server, f"https://shop.example/{state}")
        seen = {"price": 5, "confident": False} if state == "unconfident" else {"state": state}
        kettle.watch()
        kettle.see(**seen)
        assert kettle.notices() == [state]
        kettle.watch("bob")
        kettle.wait(4 * DAY)
        kettle.see(**seen)
        assert (kettle.notices(), kettle.notices("bob"), kettle.alerts()) == ([state], [state], [])
        assert kettle.items("ada", "price_watch")[0]["body"] == kettle.watch_of()["reason"]
    assert "looks like 5 EUR" in kettle.watch_of()["reason"]


def test_a_watch_that_worked_is_told_after_three_days_of_trouble_each_time(server):
    kettle = Watched(server)
    kettle.watch()
    for told in (1, 2):
        kettle.see(100)
        kettle.see(state="failed")
        kettle.wait(2 * DAY)
        kettle.see(state="blocked")
        assert len(kettle.notices()) == told - 1
        kettle.wait(DAY + 1)
        kettle.see(state="blocked")
        kettle.wait(5 * DAY)
        assert kettle.notices() == ["blocked"] * told
    assert kettle.history == ["100"]


def test_trouble_that_passes_and_being_sold_out_are_not_told(server):
    kettle = Watched(server)
    kettle.watch()
    kettle.see(state="failed")
    kettle.wait(DAY)
    kettle.see(100)
    kettle.see(state="no_offer", available=False)
    kettle.see(state="unchanged")
    kettle.wait(5 * DAY)
    assert (kettle.notices(), kettle.watch_of()["available"]) == ([], False)


def test_a_price_that_vanishes_is_told_of_and_its_return_is_no_restock(server):
    kettle = Watched(server)
    kettle.watch(back_in_stock=True)
    kettle.see(100)
    kettle.see(state="no_offer")
    kettle.see(state="unchanged")
    kettle.wait(4 * DAY)
    kettle.see(100)
    assert (kettle.notices(), kettle.alerts(), kettle.history) == (["no_price"], [], ["100"])


def test_a_page_that_never_shows_a_price_is_told_of_unless_stock_is_awaited(server):
    kettle = Watched(server)
    kettle.watch()
    kettle.watch("bob", back_in_stock=True)
    kettle.see(state="no_offer")
    kettle.wait(4 * DAY)
    assert (kettle.notices(), kettle.notices("bob")) == (["no_offer"], [])


def test_another_currency_is_told_at_the_first_check_or_when_it_has_lasted(server):
    kettle = Watched(server)
    kettle.watch()
    kettle.watch("bob", target_price=500, currency="usd")
    kettle.feed(100)
    assert (kettle.notices("bob"), kettle.alerts("bob")) == (["other_currency"], [])
    kettle.feed(90, currency="USD")
    assert (kettle.notices(), kettle.alerts("bob")) == ([], ["90"])
    kettle.wait(3 * DAY + 1)
    assert (kettle.notices(), kettle.notices("bob")) == (["other_currency"], ["other_currency"])


def test_a_product_that_stays_gone_is_retired_until_somebody_asks_again(server):
    kettle = Watched(server)
    kettle.watch()
    kettle.see(100)
    kettle.see(state="not_found")
    kettle.wait(6 * DAY)
    kettle.see(state="not_found")
    assert (kettle.product["state"], server.count("crawls")) == ("not_found", 1)
    kettle.wait(DAY)
    kettle.see(state="not_found")
    assert (kettle.product["state"], server.count("crawls")) == ("retired", 0)
    assert kettle.notices() == ["not_found", "retired"]
    kettle.watch("bob")
    kettle.see(90)
    assert (kettle.alerts(), kettle.alerts("bob"), server.count("crawls")) == (["90"], [], 1)
