import re
from pathlib import Path

from console_steps import dialog, enter, field, fill, follow, points_at, press, row, says
from playwright.sync_api import expect

from tidings.providers import registry


def test_a_provider_is_added_checked_and_deleted_and_its_secret_never_shows(
    api, outside, page, accessible, tolerated
):
    tolerated.append("status of 422")
    section = outside.apns.section
    key = Path(section["key_file"]).read_text()
    enter(page, api, "providers")
    press(page, "Connect one")
    follow(page, "apns")
    page.get_by_text("Endpoint, limits and fallback").click()
    fill(page, Name="ios", Key=key, Key_ID=section["key_id"], Team_ID=section["team_id"])
    fill(page, Topic=section["topic"], Endpoint=section["endpoint"], Rate="fast", Concurrency="7")
    press(page, "Add provider")
    points_at(field(page, "Rate"), "50000/day")
    assert key.split("\n")[1] not in page.content()
    accessible(page)

    fill(page, Key=key, Rate="")
    press(page, "Add provider")
    press(page, "Check")
    says(page, "The check passed")
    assert key.split("\n")[1] not in page.content()
    assert api.get("/v1/providers/ios")["settings"]["concurrency"] == 7
    assert api.items("/v1/audit")[0]["action"] == "save_provider"

    fill(page, Key=key, Team_ID="ANOTHER123")
    press(page, "Replace settings")
    says(page, "replaced")
    press(page, "Check")
    says(page, "The check failed")
    press(page, "Pause")
    expect(page.get_by_label("Health")).to_contain_text("paused")
    press(page, "Delete")
    press(dialog(page), "Delete")
    says(page, "deleted")
    expect(row(page, "ios")).to_have_count(0)


def test_every_type_of_provider_has_a_form_that_offers_no_file(api, page):
    enter(page, api, "providers")
    for kind in registry.TYPES:
        form = page.request.get(f"{api.url}/console/providers/-/new/{kind}").text()
        names = set(re.findall(r'id="part-\d+" name="(\w+)"', form))
        assert names >= {"name", "rate", *registry.section_of(kind).SECRETS}
        assert not any(name.endswith("_file") for name in names)


def test_a_hook_shows_each_secret_once(api, hooks, page):
    enter(page, api, "providers/-/hooks")
    press(page, "Create the first")
    fill(page, URL=hooks.url("/events"))
    field(page, "delivery").uncheck()
    press(page, "Create hook")
    secret = page.get_by_text("whsec_")
    first = secret.inner_text()
    assert [hook["events"] for hook in api.items("/v1/hooks")] == [["device", "user"]]

    press(page, "New secret")
    press(page, "Make a new secret")
    expect(secret).not_to_have_text(first)
    page.wait_for_load_state()
    page.reload()
    expect(secret).to_have_count(0)
    press(page, "Delete")
    press(dialog(page), "Delete")
    expect(page.get_by_text("No hooks yet")).to_be_visible()
