"""Getting into the recipient's app, and out of it."""

import re

from playwright.sync_api import expect
from recipient import PHONE, enter, fill, go, home, invite_link, is_at, press, says, second_tab, token_link

from harness import PUBLIC_URL, Api
from tidings.simulator import SmtpSimulator, running

PASSWORD = "correct horse battery"


def test_an_invite_finds_its_app_asks_first_and_works_once(api, page, new_context, accessible, tolerated):
    tolerated.append("status of 404")
    api.put("/v1/users/ada", {"name": "Ada Lovelace", "email": "ada@example.com"})
    link, requested = invite_link(api), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(link)
    is_at(page, "You are invited")
    expect(page.locator(".bubble")).to_have_text("Ada Lovelaceada@example.com")
    assert api.items("/v1/users/ada/sessions") == []
    accessible(page)

    page.get_by_role("button", name="Continue").dblclick()
    is_at(page, "Inbox")
    assert page.url == home(api)
    (session,) = api.items("/v1/users/ada/sessions")
    assert (session["name"], session["expires_at"]) == ("Chrome on Linux", None)
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", f"/app/{api.app}/")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    assert not re.search(f"tut_|{link[-32:]}", " ".join(requested))

    other = new_context().new_page()
    other.goto(link)
    expect(other.get_by_role("alert").first).to_contain_text("This invite has been used")
    expect(other.get_by_role("button", name="Create an account")).to_have_count(0)


def test_a_link_with_a_token_signs_nobody_in_unasked(api, page, tolerated):
    tolerated.append("status of 401")
    page.goto(token_link(api))
    press(page, "Continue")
    is_at(page, "Inbox")
    tab = second_tab(page, api, "Account")

    page.goto(token_link(api, "mallory"))
    expect(page.get_by_text("This signs ada out of this browser.")).to_be_visible()
    press(page, "Cancel")
    go(page, "Account")
    expect(page.get_by_text("Signed in as ada")).to_be_visible()

    # The same user is not asked again, and keeps the session that lasts longer.
    before = page.context.cookies()[0]["value"]
    page.goto(token_link(api, expires_in=60))
    page.wait_for_url(home(api))
    is_at(page, "Inbox")
    assert page.context.cookies()[0]["value"] == before

    page.goto(token_link(api, "bob"))
    press(page, "Continue")
    expect(tab.get_by_text("Signed in as bob")).to_be_visible()
    assert Api(api.url, before).http.get("/v1/me").status_code == 401

    api.delete("/v1/users/bob/sessions")
    is_at(page, "Sign in")
    page.goto(f"{home(api)}#token={before}")
    expect(page.get_by_role("alert").first).to_contain_text("This link has expired")


def test_on_ios_an_invite_waits_for_the_installed_app(api, new_context, accessible, tolerated):
    tolerated.append("status of 404")

    def on_ios(*, installed):
        context = new_context(**PHONE)
        context.add_init_script(f"navigator.standalone = {str(installed).lower()}")
        return context.new_page()

    safari = on_ios(installed=False)
    safari.goto(invite_link(api))
    expect(safari.get_by_text("Tap Share, then Add to Home Screen.")).to_be_visible()
    accessible(safari)
    manifest = safari.context.new_cdp_session(safari).send("Page.getAppManifest")["manifest"]
    assert manifest["startUrl"] == safari.url and "#invite=" in safari.url

    installed = on_ios(installed=True)
    installed.goto(safari.url)
    press(installed, "Continue")
    is_at(installed, "Inbox")
    launched_again = installed.context.new_page()
    launched_again.goto(safari.url)
    is_at(launched_again, "Inbox")
    expect(launched_again.locator(".toast")).to_be_empty()

    installed_earlier = on_ios(installed=True)
    installed_earlier.goto(home(api))
    press(installed_earlier, "Use an invite")
    fill(installed_earlier, {"Invite link": safari.url})
    press(installed_earlier, "Open the invite")
    expect(installed_earlier.get_by_label("Invite link")).to_have_accessible_description(re.compile("used"))
    fill(installed_earlier, {"Invite link": f" {invite_link(api)} "})
    press(installed_earlier, "Open the invite")
    press(installed_earlier, "Continue")
    is_at(installed_earlier, "Inbox")


def test_somebody_registers_changes_their_password_and_resets_it(launch, page, accessible, tolerated):
    tolerated.append("status of 40[13]")
    smtp = SmtpSimulator()
    with running(smtp):
        api = launch(accounts={"registration": True, "name": "<Shop>"}, providers={"mail": smtp.section})
        page.goto(f"{api.url}/app")
        expect(page).to_have_title("<Shop>")
        press(page, "Create an account")
        fill(page, {"Email": "ada@example.com", "Password": PASSWORD})
        page.get_by_role("button", name="Create account").dblclick()
        go(page, "Account")
        expect(page.get_by_text("gets nothing until you open the link")).to_be_visible()
        assert len(api.items("/v1/users")) == len(smtp.wait(1)) == 1

        fill(page, {"Current password": "not my password", "New password": "a second password"})
        press(page, "Change password")
        expect(page.get_by_label("Current password")).to_be_focused()
        expect(page.get_by_text("Current password is not this account's password.")).to_be_visible()
        accessible(page)
        fill(page, {"Current password": PASSWORD})
        press(page, "Change password")
        says(page, "Your password is changed")
        api.send(users=[api.items("/v1/users")[0]["id"]])
        expect(page).to_have_title("(1) Account · <Shop>")

        press(page, "Log out")
        is_at(page, "Sign in")
        fill(page, {"Email": "ada@example.com", "Password": PASSWORD})
        press(page, "Sign in")
        expect(page.get_by_text("Email and password do not match an account.")).to_be_visible()
        expect(page.get_by_label("Email")).to_have_value("ada@example.com")
        accessible(page)

        press(page, "Forgot your password?")
        fill(page, {"Email": "ada@example.com"})
        press(page, "Send the link")
        is_at(page, "Check your mail")
        mailed = page.context.new_page()
        mailed.goto(re.search(r"https://\S+", smtp.wait(2)[1].text)[0].replace(PUBLIC_URL, api.url))
        fill(mailed, {"New password": "a third password"})
        press(mailed, "Change password")
        is_at(mailed, "Your password is changed")
        press(page, "Back to sign in")
        fill(page, {"Email": "ada@example.com", "Password": "a third password"})
        page.keyboard.press("Enter")
        is_at(page, "Inbox")


def test_logging_out_ends_the_session_in_every_tab(api, page):
    tab = second_tab(enter(page, api), api, "Account")
    press(tab, "Log out")
    for each in (tab, page):
        is_at(each, "Sign in")
    assert page.context.cookies() == api.items("/v1/users/ada/sessions") == []
