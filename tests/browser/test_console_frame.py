import pytest
from playwright.sync_api import expect


def test_an_operator_signs_in_picks_an_app_and_signs_out(api, page, accessible, tolerated):
    tolerated.append("status of 403")
    page.goto(f"{api.url}/console")
    page.get_by_label("Key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Key")).to_have_accessible_description("That key is unknown or revoked.")
    accessible(page)

    page.get_by_label("Key").fill(api.key)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_title("Switch app").click()
    page.wait_for_url("**/switch")
    while not (choice := page.locator(f'form:has([name=app][value="{api.app}"]) button')).count():
        page.goto(api.url + page.get_by_role("link", name="Next page").get_attribute("href"))
    choice.click()
    expect(page.get_by_title("Switch app")).to_contain_text(api.app)
    assert page.evaluate("document.cookie") == ""
    accessible(page)
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(f"{api.url}/console")
    expect(page.get_by_role("heading")).to_have_text("Sign in to Tidings")


def test_the_accessibility_check_fails_on_a_serious_finding(page, accessible):
    page.set_content("<html lang=en><title>Page</title><main><button></button></main>")
    with pytest.raises(AssertionError, match="button-name"):
        accessible(page)
