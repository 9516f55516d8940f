from playwright.sync_api import expect


def test_an_operator_signs_in_picks_an_app_and_signs_out(api, page, sign_in, accessible, tolerated):
    tolerated.append("status of 403")
    page.goto(f"{api.url}/console")
    page.get_by_label("Key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Key")).to_have_accessible_description("That key is unknown or revoked.")
    accessible(page)

    sign_in(api)
    expect(page.get_by_title("Switch app")).to_contain_text(api.app)
    assert page.evaluate("document.cookie") == ""
    accessible(page)
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(f"{api.url}/console")
    expect(page.get_by_role("heading")).to_have_text("Sign in to Tidings")
