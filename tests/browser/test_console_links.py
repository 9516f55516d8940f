from console_steps import dialog, downloaded, enter, field, fill, follow, points_at, press, row, says, upload
from playwright.sync_api import expect

from harness import eventually

PHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
)


def test_a_link_is_made_once_counted_changed_and_deleted(api, page, accessible, tolerated):
    tolerated.append("status of 422")
    enter(page, api, "links")
    press(page, "Shorten a URL")
    fill(page, URL="javascript:alert(1)", Title="Sale", Days_until_it_expires="3")
    press(page, "Create link")
    points_at(field(page, "URL"), "http")
    accessible(page)
    fill(page, URL="http://127.0.0.1:1/sale")
    page.get_by_role("button", name="Create link").dblclick()
    says(page, "created")
    (link,) = api.items("/v1/links")
    path = f"/v1/links/{link['alias']}"

    api.http.get(f"/{link['alias']}", headers={"User-Agent": PHONE, "Referer": "https://news.example/a"})
    eventually(lambda: api.get(path)["clicks"])
    follow(page, "Week")
    expect(page.get_by_role("img", name="Clicks a day, at most 1")).to_be_visible()
    expect(page.get_by_label("Referrers")).to_contain_text("news.example")
    expect(page.get_by_label("Devices")).to_contain_text("mobile")
    expect(page.get_by_alt_text("QR code")).not_to_have_js_property("naturalWidth", 0)
    assert downloaded(page, "PNG").startswith(b"\x89PNG")
    assert b'"mobile","news.example",1' in downloaded(page, "Export clicks")
    accessible(page)

    fill(page, Title="Spring sale")
    press(page, "Save link")
    expect(page.get_by_role("heading", level=1)).to_have_text("Spring sale")
    assert api.get(path)["expires_at"] == link["expires_at"]
    field(page, "Expires, in UTC").fill("2099-01-02T03:04")
    press(page, "Save link")
    expect(page.get_by_label("Share")).to_contain_text("2099")
    assert api.get(path)["expires_at"] == "2099-01-02T03:04:00Z"

    press(page, "Delete")
    press(dialog(page), "Delete")
    expect(page.get_by_text("No links yet")).to_be_visible()


def test_links_are_imported_searched_and_exported(api, page):
    enter(page, api, "links/-/import")
    rows = "".join(f"{api.app}-{name},http://127.0.0.1:1/{name}\n" for name in ("lamp", "desk"))
    upload(page, "links.csv", f"alias,url\n{rows}")
    says(page, "Imported 2 links")
    follow(page, "All links")
    fill(page, Find_links="LAMP")
    press(page, "Find")
    expect(row(page, api.app)).to_have_count(1)

    export = page.request.get(f"{api.url}/console/links.csv")
    assert len(export.text().splitlines()) == 3
    assert "default-src 'none'" in export.headers["content-security-policy"]
