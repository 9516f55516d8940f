"""What a person does on many of the console's pages."""

import re

from playwright.sync_api import expect

CLOSED_NETWORK = {"allow": ["127.0.0.0/8"], "public": False}


def sign_in(page, api):
    """With a client's key and app, by bare requests, which cost far less than the pages."""
    console = f"{api.url}/console"
    page.request.post(f"{console}/sign-in", form={"key": api.key}, max_redirects=0)
    if api.app:
        token = re.search(r'name="_token" value="([^"]+)"', page.request.get(f"{console}/topics").text())[1]
        page.request.post(f"{console}/switch", form={"_token": token, "app": api.app}, max_redirects=0)


def enter(page, api, path=""):
    sign_in(page, api)
    page.goto(f"{api.url}/console/{path}".removesuffix("/"))


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(place, name):
    place.get_by_role("link", name=name, exact=True).click()


def field(place, label):
    return place.get_by_label(label, exact=True).locator("visible=true")


def fill(place, **texts):
    """An underscore in a label stands for a space."""
    for label, text in texts.items():
        field(place, label.replace("_", " ")).fill(text)


def dialog(page):
    return page.get_by_role("dialog")


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def says(page, text):
    expect(page.get_by_role("status").filter(has_text=text)).to_be_visible()


def points_at(control, text):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_be_focused()
    expect(control.locator("xpath=following-sibling::p")).to_contain_text(text)


def downloaded(page, name):
    with page.expect_download() as waiting:
        page.get_by_role("link", name=name).click()
    return waiting.value.path().read_bytes()


def upload(page, name, content):
    field(page, "File").set_input_files({"name": name, "mimeType": "", "buffer": content.encode()})
    press(page, "Import")
