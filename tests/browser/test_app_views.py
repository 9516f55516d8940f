"""What a recipient does in the app."""

import json
import re

from host_site import HOSTILE
from playwright.sync_api import expect
from recipient import PHONE, enter, fill, go, is_at, press, says, second_tab

from tidings.simulator import Answer, ShopSimulator, running

DOUBTFUL = "<title>Kettle</title><h1>Kettle</h1><p>Boils in a minute. Yours for <b>€49.90</b>.</p>"


def test_the_inbox_is_live_and_two_tabs_stay_in_step(api, page, accessible):
    enter(page, api)
    expect(page.get_by_text("Nothing here yet.")).to_be_visible()
    tab = second_tab(page, api, "Topics")
    for title in ("One", "Two", "Three"):
        api.send(users=["ada"], title=title)
    expect(tab).to_have_title(f"(3) Topics · {api.app}")
    expect(page.locator("[part=title]")).to_have_text(["Three", "Two", "One"])
    accessible(page)
    page.get_by_role("button", name="Delete").first.dblclick()
    page.get_by_role("button", name="Mark as read").last.click()
    expect(tab.get_by_role("link", name="Inbox 1 unread")).to_be_visible()
    go(tab, "Inbox")
    expect(tab.locator("[part=title]")).to_have_text(["Two", "One"])


def test_topics_are_joined_muted_and_left(api, page, accessible):
    api.put("/v1/topics/news%2Fworld", {"name": "World news", "public": True})
    api.subscribe("staff", ["ada"])
    go(enter(page, api), "Topics")
    tab = second_tab(page, api, "Topics")
    press(page, "Join World news")
    tab.get_by_label("How to get World news").select_option("Muted")
    expect(page.get_by_label("How to get World news")).to_have_value("muted")
    press(page, "Leave staff")
    expect(page.get_by_role("dialog")).to_contain_text("you cannot join it again")
    accessible(page)
    press(page, "Leave")
    expect(tab.get_by_role("listitem")).to_have_count(1)
    assert [(s["topic"], s["muted"]) for s in api.items("/v1/users/ada/subscriptions")] == [
        ("news/world", True)
    ]


def test_preferences_and_quiet_hours_are_saved(api, new_context, accessible):
    api.put("/v1/categories/promo", {"label": "Offers"})
    page = enter(new_context(timezone_id="Europe/Berlin").new_page(), api)
    go(page, "Preferences")
    tab = second_tab(page, api, "Preferences")
    tab.get_by_label("Keep quiet hours").check()
    fill(tab, {"From": "21:30"})

    page.get_by_role("group", name="Offers").get_by_label("Push").uncheck()
    expect(tab.get_by_role("group", name="Offers").get_by_label("Push")).not_to_be_checked()
    assert api.get("/v1/users/ada/preferences")["categories"] == {"promo": {"push": False}}
    # What was typed in the other tab has outlasted that change.
    press(tab, "Save")
    expect(page.get_by_label("From")).to_have_value("21:30")
    user = api.get("/v1/users/ada")
    assert (user["quiet_hours"], user["timezone"]) == ({"start": "21:30", "end": "07:00"}, "Europe/Berlin")
    accessible(page)

    press(page, "Restore the defaults")
    says(page, "The defaults are back.")
    assert api.get("/v1/users/ada/preferences") == {"channels": {}, "categories": {}}


def test_a_webhook_is_added_and_removed(api, page, hooks, tolerated):
    tolerated.append("status of 422")
    go(enter(page, api), "Devices")
    page.get_by_text("Add a chat or a webhook").click()
    page.get_by_label("Service").select_option("Webhook")
    fill(page, {"Address": "javascript:alert(1)"})
    press(page, "Add")
    expect(page.get_by_label("Address")).to_have_accessible_description(re.compile("whole http or https URL"))
    fill(page, {"Address": hooks.url("/ada")})
    press(page, "Add")
    expect(page.get_by_role("dialog")).to_contain_text("whsec_")
    press(page, "Close")
    assert [channel["name"] for channel in channels(page)] == ["inbox", "push", "webhook"]
    page.get_by_role("button", name="Remove Webhook").click()
    expect(page.get_by_text("No other device")).to_be_visible()
    assert api.items("/v1/users/ada/devices") == []


def channels(page):
    return page.locator("tidings-inbox").evaluate("(element) => element.client.channels()")


def test_a_pasted_page_is_read_confirmed_charted_and_alerts(launch, page, accessible):
    shop = ShopSimulator()
    with running(shop):
        api = launch(crawler={"host_rate": 50})
        shop.pages["/kettle"] = Answer(200, DOUBTFUL, {"content-type": "text/html; charset=utf-8"})
        go(enter(page, api), "Watches")
        fill(page, {"Product page": shop.url("/kettle")})
        page.get_by_role("button", name="Watch").dblclick()
        press(page, "Yes, it costs €49.90")
        expect(page.locator(".stat")).to_have_text("€49.90")
    fill(page, {"Price in EUR": "40"})
    press(page, "Save")
    says(page, "Saved.")

    item = {"url": shop.url("/kettle"), "price": "39.50", "currency": "EUR"}
    api.post("/v1/prices", {"items": [item]})
    expect(page.get_by_role("img", name="lowest €39.50, highest €49.90")).to_be_visible()
    expect(page.get_by_role("navigation").get_by_text("2 unread")).to_be_visible()
    page.get_by_text("Latest changes").click()
    expect(page.locator("td.number")).to_have_text(["€39.50", "€49.90"])
    accessible(page)

    # Pasting it again, under another address, keeps its rule.
    go(page, "Watches")
    expect(page.get_by_role("listitem")).to_contain_text("Alerts at €40.00 or less")
    fill(page, {"Product page": shop.url("/kettle?utm_source=mail")})
    press(page, "Watch")
    expect(page.get_by_label("Price in EUR")).to_have_value("40")
    press(page, "Stop watching")
    press(page.get_by_role("dialog"), "Stop watching")
    expect(page.get_by_text("You watch nothing yet")).to_be_visible()


def test_a_user_renames_exports_and_erases_themselves(api, page, tolerated):
    tolerated.append("net::ERR_INTERNET_DISCONNECTED")
    api.send(users=[{"id": "ada", "email": "ada@example.com"}], title="Mine")
    go(enter(page, api), "Account")
    expect(page.get_by_label("Email")).not_to_be_editable()
    fill(page, {"Name": "Ada"})
    page.context.set_offline(True)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach the server")
    page.context.set_offline(False)
    press(page, "Save")
    says(page, "Saved.")

    with page.expect_download() as download:
        press(page, "Export")
    export = json.loads(download.value.path().read_text())
    assert (export["user"]["name"], export["inbox"][0]["title"]) == ("Ada", "Mine")

    press(page, "Erase everything")
    page.keyboard.press("Enter")  # Cancels.
    assert api.get("/v1/users/ada")
    press(page, "Erase everything")
    press(page, "Erase")
    is_at(page, "Sign in")
    assert api.items("/v1/users") == page.context.cookies() == []


def test_hostile_text_stays_text_and_breaks_no_view(api, new_context, accessible):
    names = [content["title"][:200] for content in HOSTILE]
    api.put("/v1/users/ada", {"name": names[0] + names[3]})
    for number, (name, content) in enumerate(zip(names, HOSTILE, strict=True)):
        api.send(users=["ada"], **content)
        api.put(f"/v1/topics/{number}", {"name": name, "public": True})
        api.put(f"/v1/categories/{number}", {"label": name})
        url = f"http://127.0.0.1:9/{number}/{'w' * 500}"
        item = {"url": url, "title": name, "price": "123456789012.123456", "currency": "EUR"}
        api.post("/v1/prices", {"items": [item]})
        api.post("/v1/users/ada/watches", {"url": url})
    api.subscribe("3", ["ada"])
    page = enter(new_context(**PHONE).new_page(), api)

    def is_sound():
        expect(page.locator("main").locator("img, script, a[href^=javascript]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url

    for section in ("Inbox", "Topics", "Preferences", "Watches"):
        go(page, section)
        for name in names:
            expect(page.get_by_text(name.lstrip("\u202e")).locator("visible=true")).to_have_count(1)
        is_sound()
    accessible(page)
    page.get_by_role("link", name=names[3]).click()
    expect(page.locator(".stat")).to_have_text("€123,456,789,012.123456")
    is_sound()
    go(page, "Account")
    expect(page.get_by_label("Name")).to_have_value(names[0] + names[3])
    is_sound()
