from console_steps import CLOSED_NETWORK, dialog, enter, field, fill, follow, points_at, press, row, says
from playwright.sync_api import expect

from harness import Api


def test_an_operator_makes_an_app_opens_registration_and_makes_a_key(launch, page, tolerated):
    tolerated.append("status of 409")
    server = launch(network=CLOSED_NETWORK)
    enter(page, server, "access")
    press(page, "New app")
    fill(page, Name="default")
    press(page, "Create app")
    points_at(field(page, "Name"), "already")
    fill(page, Name="shop")
    press(page, "Create app")
    expect(page.get_by_role("heading", level=1)).to_have_text("shop")
    page.get_by_label("Anyone may register").check()
    press(page, "Save registration")
    says(page, "were saved")
    fill(page, Weight="3")
    press(page, "Set weight")
    says(page, "was set")
    assert server.get("/v1/apps/shop/accounts") == {"registration": True, "address_changes": False}
    assert server.items("/v1/apps")[-1] == {"name": "shop", "weight": 3}

    follow(page, "Keys")
    press(page, "New key")
    fill(page, Name="Backend")
    page.get_by_role("button", name="Create key").dblclick()
    key = page.get_by_label("The new key").locator("div > code").inner_text()
    page.wait_for_load_state()
    page.reload()
    assert key not in page.content()
    assert [(each["name"], each["app"]) for each in server.items("/v1/keys")] == [("Backend", "shop")]

    assert Api(server.url, key).items("/v1/topics") == []
    press(row(page, "Backend"), "Revoke")
    press(dialog(page), "Revoke")
    says(page, "revoked")
    assert Api(server.url, key).http.get("/v1/topics").status_code == 401


def test_an_apps_key_neither_sees_nor_does_what_only_an_operator_may(api, page):
    key = api.post("/v1/keys", {"scope": "full"})
    before = api.items("/v1/keys"), api.items("/v1/apps")
    enter(page, Api(api.url, key["key"]), "products")
    expect(page.get_by_role("link", name="Apps and keys")).to_have_count(0)
    expect(page.get_by_role("link", name="Crawled hosts")).to_have_count(0)

    app = f"access/apps/{api.app}"
    for path in ("access", "access/keys", app, "products/hosts"):
        assert page.request.get(f"{api.url}/console/{path}").status == 403
    form = {"_token": page.locator("[name=_token]").first.input_value()}
    form |= {"name": "mine", "scope": "operator", "weight": "9", "registration": "true"}
    for path in (
        "access",
        "access/keys",
        f"access/keys/{key['id']}/revoke",
        f"{app}/weight",
        f"{app}/accounts",
    ):
        refusal = page.request.post(f"{api.url}/console/{path}", form=form)
        assert (refusal.status, "scope operator" in refusal.text()) == (403, True)
    assert (api.items("/v1/keys"), api.items("/v1/apps")) == before
    assert not api.get(f"/v1/apps/{api.app}/accounts")["registration"]
