"""Who counts as a person, and what is kept of their clicks."""

import csv
import io
from collections import Counter

import pytest
from visiting import DESKTOP, PHONE, TARGET, leads_to, shorten, visit

from harness import eventually
from tidings import clock
from tidings.actions import link_clicks
from tidings.errors import Unavailable
from tidings.links import click_store, visitors
from tidings.links.visitors import Device


@pytest.mark.parametrize(
    ("agent", "kind"),
    [
        (DESKTOP, "desktop"),
        (PHONE, "mobile"),
        ("Mozilla/5.0 (Linux; Android 13; CUBOT X70) Chrome/120.0 Mobile Safari/537.36", "mobile"),
        ("Mozilla/5.0 (Linux; Android 14; SM-X710) Chrome/120.0 Safari/537.36", "tablet"),
        ("Mozilla/5.0 (iPad; CPU OS 17_0 like Mac OS X) Mobile/15E148", "tablet"),
        ("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "bot"),
        ("Mozilla/5.0 (Macintosh) Safari/601.2.4 facebookexternalhit/1.1 Facebot Twitterbot/1.0", "bot"),
        ("Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5", "bot"),
        ("Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/120.0 Safari/537.36", "bot"),
        ("Mozilla/4.0 (compatible; ms-office; MSOffice 16)", "bot"),
        *((agent, "bot") for agent in ("Slackbot-LinkExpanding 1.0", "WhatsApp/2.23", "curl/8.5.0", "")),
    ],
)
def test_a_user_agent_tells_the_kind_of_device(agent, kind):
    assert Device(visitors.device(agent.encode())).name == kind


def test_people_are_counted_apart_by_day_referrer_and_device(api):
    alias = shorten(api)
    visit(api, alias)
    visit(api, alias, agent=PHONE, Referer="https://www.News.example/private?id=7")
    visit(api, alias, Referer="http://news.example:8080", Connection="close")
    visit(api, alias, Referer="=cmd()")
    visit(api, alias, "HEAD")
    visit(api, alias, agent="Slackbot 1.0")
    visit(api, alias, **{"Sec-Purpose": "prefetch"})

    link, stats = api.get(f"/v1/links/{alias}"), api.get(f"/v1/links/{alias}/stats")
    assert (link["clicks"], link["bot_clicks"]) == (stats["clicks"], stats["bot_clicks"]) == (4, 3)
    assert stats["referrers"] == {"news.example": 2, "(direct)": 2}
    assert stats["devices"] == {"desktop": 3, "mobile": 1}
    exported = Counter()
    for row in csv.DictReader(io.StringIO(api.http.get(f"/v1/links/{alias}/stats.csv").text)):
        exported[row["device"]] += int(row["clicks"])
    assert exported == stats["devices"] | {"bot": 3}


def test_stats_can_be_limited_to_some_days(embed):
    server = embed()
    server.pass_time(86_400 + 3600 - clock.now() / 1000 % 86_400)
    alias = shorten(server)
    for clicks in (1, 2, 3):
        server.pass_time(86_400)
        for _ in range(clicks):
            visit(server, alias)
    days = server.get(f"/v1/links/{alias}/stats")["days"]
    assert [day["clicks"] for day in days] == [1, 2, 3]
    assert days[2]["day"] == clock.to_datetime(clock.now()).date().isoformat()
    assert (
        server.get(f"/v1/links/{alias}/stats", since=days[1]["day"], until=days[1]["day"])["days"]
        == days[1:2]
    )


def test_the_log_is_rolled_up_in_steps_without_anyone_asking(embed, monkeypatch):
    server = embed()
    monkeypatch.setattr(click_store, "_CLICKS_A_STEP", 2)
    alias, clicks = shorten(server), server.services.shortener.clicks
    for _ in range(5):
        visit(server, alias)
        server.run(clicks.flush())
    assert (server.count("link_click_log"), server.count("link_clicks")) == (5, 0)
    server.pass_time(16)
    server.run(clicks.roll_up())
    assert (server.count("link_click_log"), server.count("link_clicks", "clicks = 5")) == (0, 1)


def test_clicks_wait_out_an_outage_as_far_as_there_is_room(embed, monkeypatch):
    def full(*_):
        raise Unavailable("The disk is full.")

    server = embed()
    alias = shorten(server)
    with monkeypatch.context() as outage:
        outage.setattr(click_store, "append", full)
        outage.setattr(link_clicks, "_MOST_CLICKS", 2)
        for _ in range(3):
            assert (leads_to(server, alias), server.get(f"/v1/links/{alias}")["clicks"]) == (TARGET, 0)
    assert server.get(f"/v1/links/{alias}")["clicks"] == 2


def test_invented_referrers_cannot_fill_the_disk(embed, monkeypatch):
    server = embed()
    monkeypatch.setattr(link_clicks, "_REFERRERS_A_DAY", 2)
    alias = shorten(server)
    for host in "abcdea":
        visit(server, alias, Referer=f"https://{host}.example")
    assert server.get(f"/v1/links/{alias}/stats")["referrers"] == {
        "(other)": 3,
        "a.example": 2,
        "b.example": 1,
    }


def test_a_crash_keeps_the_links_and_the_clicks_that_were_logged(launch):
    server = launch()
    alias = shorten(server)
    visit(server, alias)
    eventually(lambda: server.sql("SELECT id FROM link_click_log"))
    server.kill()
    assert server.start().get(f"/v1/links/{alias}")["clicks"] == 1
    assert leads_to(server, alias) == TARGET
