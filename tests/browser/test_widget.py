"""`<tidings-inbox>` and the client under it, in a page on another origin."""

import gzip
import itertools
import re

import pytest
from host_site import HOSTILE, HostSite
from playwright.sync_api import expect

from harness import LOOPBACK, Api, Server, eventually

_numbers = itertools.count()
NO_ANSWER = "net::ERR_"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"network": LOOPBACK, "http": {"cors_origins": ["*"]}}
    server = Server(tmp_path_factory.mktemp("widget"), None, settings).start()
    yield server
    assert server.stop() == 0
    assert '"level":"error"' not in server.log()


@pytest.fixture
def api(server):
    name = server.post("/v1/apps", {"name": f"site-{next(_numbers)}"})["name"]
    return Api(server.url, app=name)


@pytest.fixture
def site(api):
    with HostSite() as site:
        site.api = api
        yield site
        site.shutdown()


def send(api, *titles, user="ada"):
    return [api.send(users=[user], title=title) for title in titles]


def wait_until(page, status):
    """By an attribute, since the site's policy forbids the `eval` in `wait_for_function`."""
    page.locator("tidings-inbox").evaluate(
        """async (element) => {
            await customElements.whenDefined("tidings-inbox");
            element.onchange ??= () => (element.dataset.status = element.inbox?.state.status);
            element.addEventListener("tidings-change", element.onchange);
            element.onchange();
        }"""
    )
    expect(page.locator("tidings-inbox")).to_have_attribute("data-status", status)


def opened(page, url):
    page.goto(url)
    wait_until(page, "live")
    page.locator("[part=bell]").click()
    return page


def titles(page):
    return page.locator("[part=title]")


def button(page, name, row=None):
    within = page.get_by_role("listitem").filter(has_text=row) if row else page
    return within.get_by_role("button", name=name, exact=True)


def test_all_that_the_tag_loads_is_under_15_kb_gzipped(api, site, page):
    loaded = []
    page.on("response", lambda response: "/static/" in response.url and loaded.append(response))
    opened(page, site.show())
    assert len(loaded) == 3
    assert sum(len(gzip.compress(response.body())) for response in loaded) < 15_000


def test_two_tabs_stay_in_step_through_arrivals_reads_deletes_and_pages(api, site, page, accessible):
    send(api, "One", "Two", "Three")
    url = site.show('<tidings-inbox token-url="/token" page-size="2"></tidings-inbox>')
    tabs = opened(page, url), opened(page.context.new_page(), url)
    (retracted,) = send(api, "Four")
    for tab in tabs:
        expect(button(tab, "Notifications, 4 unread")).to_have_text("4")
        button(tab, "Show older").click()
        expect(titles(tab)).to_have_text(["Four", "Three", "Two", "One"])
        expect(button(tab, "Show older")).to_be_hidden()
    expect(page.get_by_text("New notification: Four")).to_have_role("status")
    accessible(page)

    button(page, "Mark as read", "Two").click()
    button(tabs[1], "Delete", "Three").click()
    api.delete(f"/v1/notifications/{retracted}")
    for tab in tabs:
        expect(titles(tab)).to_have_text(["Two", "One"])
        expect(tab.locator("[part~=unread] [part=title]")).to_have_text(["One"])
        expect(tab.locator("[part=count]")).to_have_text("1")

    button(page, "Unread").click()
    expect(titles(page)).to_have_text(["One"])
    button(page, "Mark all as read").click()
    expect(tabs[1].locator("[part=count]")).to_be_hidden()
    button(tabs[1], "Mark as unread", "One").click()
    expect(page.locator("[part=count]")).to_have_text("1")
    assert [(item["title"], item["read"]) for item in api.inbox("ada")] == [("Two", True), ("One", False)]


def test_it_recovers_from_a_restart_with_no_gap_and_no_repeat(server, api, site, page, tolerated):
    tolerated.append(NO_ANSWER)
    read, deleted = send(api, "Read", "Deleted")
    script = "window.seen = []; addEventListener('tidings-notification', (e) => seen.push(e.detail.title))"
    opened(page, site.show(script=script))
    send(api, "Before")
    expect(titles(page)).to_have_count(3)

    server.kill()
    expect(page.locator("[part=notice]")).to_contain_text("Cannot reach the server")
    # The page may not come back until it has missed something.
    page.context.set_offline(True)
    server.start()
    api = Api(server.url, app=api.app)
    missed = [f"Missed {number}" for number in range(30)]
    send(api, *missed)
    api.post(f"/v1/users/ada/inbox/{read}/read")
    api.delete(f"/v1/users/ada/inbox/{deleted}")
    page.context.set_offline(False)
    send(api, "After")

    expect(titles(page)).to_have_text(["After", *reversed(missed), "Before", "Read"])
    expect(page.locator("[part=count]")).to_have_text("32")
    expect(page.locator("[part=notice]")).to_be_empty()
    assert page.evaluate("seen") == ["Before", *missed, "After"]

    server.stop()
    wait_until(page, "offline")
    server.start()
    send(Api(server.url, app=api.app), "By itself")
    expect(titles(page).first).to_have_text("By itself")


def test_a_token_is_renewed_before_it_expires(api, site, page):
    site.expires_in = 1.5
    page.goto(site.show())
    wait_until(page, "live")
    site.expires_in = 3600
    with page.expect_response("**/token"):
        pass
    send(api, "Later")
    expect(titles(page)).to_have_text(["Later"])
    assert site.tokens_given == 2


def test_the_list_follows_whoever_the_site_has_signed_in(api, site, page, tolerated):
    tolerated.append("status of 401")
    send(api, "For Ada")
    send(api, "For Bob", user="bob")
    opened(page, site.show())
    site.user = "bob"
    api.delete("/v1/users/ada/sessions")
    expect(titles(page)).to_have_text(["For Bob"])

    site.user = None
    api.delete("/v1/users/bob/sessions")
    expect(page.get_by_text("Sign in to see your notifications.")).to_be_visible()
    expect(titles(page)).to_have_count(0)


def test_a_hidden_tab_lets_go_of_its_connection_and_catches_up(api, site, page):
    hide = """(value) => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange", {bubbles: true}));
    }"""
    opened(page, site.show())
    with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
        page.evaluate(hide, True)
    send(api, "Meanwhile")
    page.evaluate(hide, False)
    expect(titles(page)).to_have_text(["Meanwhile"])


def test_a_page_that_the_stream_overtakes_shows_what_happened_meanwhile(api, site, page):
    deleted, read, *_ = send(api, "Deleted", "Read", "Three", "Four")
    opened(page, site.show('<tidings-inbox token-url="/token" page-size="2"></tidings-inbox>'))
    held = []
    page.route(re.compile("cursor="), lambda route: held.append((route, route.fetch())))
    button(page, "Show older").dblclick()
    eventually(lambda: page.title() and len(held) == 2)
    api.delete(f"/v1/users/ada/inbox/{deleted}")
    api.post(f"/v1/users/ada/inbox/{read}/read")
    expect(page.locator("[part=count]")).to_have_text("2")
    for route, response in held:
        route.fulfill(response=response)
    expect(titles(page)).to_have_text(["Four", "Three", "Read"])
    expect(button(page, "Mark as unread", "Read").last).to_be_visible()


def test_it_works_by_keyboard_and_a_link_is_read_as_it_is_followed(api, site, page):
    api.send(users=["ada"], title="Shipped", url=f"{site.url}/order")
    send(api, "Spam")
    page.goto(site.show())
    wait_until(page, "live")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="Notifications")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("[part=bell]")).to_be_focused()
    for key in ("Enter", *["Tab"] * 6, "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Shipped")).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url("**/order")
    eventually(lambda: [item["read"] for item in api.inbox("ada")] == [True])


def test_preferences_show_the_defaults_and_what_each_choice_leads_to(api, site, page, accessible):
    api.put("/v1/categories/promo", {"label": "Offers", "defaults": {"inbox": False}})
    api.put("/v1/categories/receipts", {"required": True})
    button(opened(page, site.show()), "Preferences").click()
    general, offers = (page.get_by_role("group", name=name) for name in ("In general", "Offers"))
    expect(general.locator("label")).to_have_text(["Inbox", "Push"])
    expect(offers.get_by_label("Inbox")).not_to_be_checked()
    expect(page.get_by_role("group", name="receipts")).to_contain_text("Always sent")
    accessible(page)
    offers.get_by_label("Inbox").check()
    general.get_by_label("Push").uncheck()
    expect(offers.get_by_label("Push")).not_to_be_checked()
    chosen = {"channels": {"push": False}, "categories": {"promo": {"inbox": True}}}
    assert api.get("/v1/users/ada/preferences") == chosen


def test_a_site_replaces_its_texts_colours_token_and_links(api, site, page):
    api.send(users=["ada"], title="Bestellt", url=f"{site.url}/order")
    script = """const element = document.querySelector("tidings-inbox");
        element.token = async () => (await (await fetch("/token")).json()).token;
        element.texts = {title: "Post", bell: ({count}) => `${count} neu`};
        element.addEventListener("tidings-open", (event) => {
            event.preventDefault();
            document.title = event.detail.title;
        });"""
    style = "tidings-inbox { --tidings-background: rgb(1, 2, 3) } ::part(title) { font-size: 30px }"
    opened(page, site.show('<tidings-inbox lang="de_DE"></tidings-inbox>', script, style))
    expect(button(page, "1 neu")).to_be_visible()
    expect(page.get_by_role("dialog", name="Post")).to_have_css("background-color", "rgb(1, 2, 3)")
    expect(titles(page)).to_have_css("font-size", "30px")
    expect(page.locator("time")).to_have_text("jetzt")
    titles(page).click()
    expect(page).to_have_title("Bestellt")


def test_hostile_text_stays_text_and_inside_the_panel(api, site, new_context, accessible):
    for content in HOSTILE:
        api.send(users=["ada"], **content)
    page = opened(new_context(viewport={"width": 320, "height": 640}).new_page(), site.show())
    expect(titles(page)).to_have_text([content["title"] for content in reversed(HOSTILE)])
    panel = page.get_by_role("dialog")
    expect(panel.locator("a, img, b, script")).to_have_count(0)
    assert page.get_by_role("listitem").first.bounding_box()["height"] < 250
    button(page, "Show all").click()
    box = panel.bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= 320 and box["y"] + box["height"] <= 640
    assert panel.evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
    expect(titles(page).nth(1)).to_have_css("direction", "rtl")
    accessible(page)
