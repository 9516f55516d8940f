"""Steps in the recipient's app."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


def home(api):
    return f"{api.url}/app/{api.app or 'default'}/"


def invite_link(api, user="ada"):
    return f"{api.url}/app#invite={api.post(f'/v1/users/{user}/invites')['code']}"


def token_link(api, user="ada", **fields):
    return f"{home(api)}#token={api.post(f'/v1/users/{user}/tokens', fields)['token']}"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def fill(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).fill(value)


def is_at(page, heading):
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    is_at(page, section)


def says(page, words):
    expect(page.locator(".toast")).to_contain_text(words)


def enter(page, api, user="ada"):
    page.goto(invite_link(api, user))
    press(page, "Continue")
    is_at(page, "Inbox")
    return page


def second_tab(page, api, section):
    tab = page.context.new_page()
    tab.goto(f"{home(api)}#{section.lower()}")
    is_at(tab, section)
    return tab
