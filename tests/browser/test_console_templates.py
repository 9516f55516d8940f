from console_steps import dialog, enter, field, fill, follow, points_at, press, row, says
from playwright.sync_api import expect

SELECTED = "field => field.value.slice(field.selectionStart)"


def part(page, name):
    return page.get_by_role("group", name=name, exact=True)


def test_a_template_is_written_with_a_preview_of_each_channel_and_language(api, page, accessible):
    enter(page, api, "templates")
    follow(page, "Write the first")
    html = "<p>Hi {{ user.name }}</p><script>parent.document.title = 'ran'</script>"
    fill(page, Name="shipped", Title="Order {{ data.order }}", HTML_for_email=html)
    expect(page.get_by_label("push").locator(".bubble")).to_contain_text("Order ORDER")
    expect(page.frame_locator("iframe").get_by_text("Hi Ada Lovelace")).to_be_visible()
    assert "ran" not in page.title()

    fill(page, Sample_data='{"order": 7}', Language="pt")
    page.get_by_role("combobox", name="Channel").select_option("sms")
    press(page, "Add")
    expect(field(part(page, "pt · sms"), "Title")).to_be_focused()
    page.keyboard.insert_text("Pedido {{ data.order }}")
    expect(page.get_by_label("sms preview", exact=True)).to_contain_text("Pedido 7")
    accessible(page)
    assert api.items("/v1/templates") == []

    press(page, "Save template")
    says(page, "saved")
    saved = api.get("/v1/templates/shipped")
    assert saved["html"] == html
    assert saved["locales"] == {"pt": {"variants": {"sms": {"title": "Pedido {{ data.order }}"}}}}


def test_a_flaw_is_shown_at_its_line_and_column(api, page, tolerated):
    tolerated.append("status of 422")
    api.put("/v1/templates/t", {"title": "Hi", "locales": {"de": {"body": "Hallo"}}})
    enter(page, api, "templates/t")
    body = field(part(page, "de"), "Body")
    body.fill("Hallo\n😀 {{ user.name | nope }}")
    says(page, "line 2, column 18")
    press(page, "Go there")
    assert body.evaluate(SELECTED) == "nope }}"

    press(page, "Save template")
    points_at(body, "line 2, column 18")
    assert body.evaluate(SELECTED) == "nope }}"
    press(part(page, "de"), "Remove")
    expect(part(page, "de")).to_have_count(0)
    press(page, "Save template")
    says(page, "saved")
    assert api.get("/v1/templates/t")["locales"] == {}


def test_an_earlier_version_comes_back_whole_and_overwrites_nobody_unasked(api, page, tolerated):
    tolerated.append("status of 409")
    whole = {
        "title": "{% if data.a %}\nA{% endif %}",
        "body": "\n  Indented\n",
        "url": "https://example.com/",
        "variants": {"sms": {"url": ""}, "email": {"html": "<p>&amp;</textarea></p>"}},
        "locale": "en",
        "locales": {"pt-BR": {"title": "Olá", "variants": {"push": {"body": ""}}}},
        "layout": False,
        "channels": ["inbox", "sms"],
        "expose": ["a,b", "c"],
        "category": "orders",
        "from": "Shop <shop@example.com>",
        "reply_to": "help@example.com",
        "via": {"chat": "chat"},
    }
    api.put("/v1/templates/t", whole)
    api.put("/v1/templates/t", {"title": "Second"})
    enter(page, api, "templates/t/versions")
    page.get_by_role("row").last.get_by_role("link").click()
    expect(page.get_by_text("This is an earlier version")).to_be_visible()

    api.put("/v1/templates/t", {"title": "A colleague's"})
    press(page, "Save template")
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
    press(page, "Save template")
    says(page, "saved")
    assert api.get("/v1/templates/t").items() >= whole.items()

    press(page, "Delete")
    press(dialog(page), "Delete")
    expect(page.get_by_text("No templates yet")).to_be_visible()


def test_a_layout_is_previewed_saved_and_restored(api, page, tolerated):
    tolerated.append("status of 422")
    enter(page, api, "templates/-/layout")
    fill(page, The_default_layout="<h1>Acme</h1>\n{{ content")
    press(page, "Save layout")
    points_at(field(page, "The default layout"), "line 2")
    fill(page, The_default_layout="<h1>Acme</h1>{{ content }}")
    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Acme")
    assert api.get("/v1/layout")["default"]
    press(page, "Save layout")
    press(page, "Restore the default")
    assert api.get("/v1/layout")["html"] == "<h1>Acme</h1>{{ content }}"
    press(dialog(page), "Restore the default")
    says(page, "is back")
    assert api.get("/v1/layout")["default"]


def test_categories_and_the_apps_defaults_are_set(api, page):
    enter(page, api, "templates/-/categories")
    press(page, "Create the first")
    fill(page, Name="promo", Label="Offers")
    field(dialog(page), "push").select_option("Off")
    press(page, "Create category")
    press(row(page, "promo"), "Change")
    field(dialog(page), "sms").select_option("On")
    press(dialog(page), "Save")
    expect(row(page, "promo")).to_contain_text("sms on")
    assert api.get("/v1/categories/promo")["defaults"] == {"push": False, "sms": True}

    field(page, "sms").uncheck()
    press(page, "Save defaults")
    says(page, "defaults were saved")
    assert api.get("/v1/preferences") == {"channels": {"sms": False}}
    press(row(page, "promo"), "Change")
    press(dialog(page), "Delete")
    expect(page.get_by_text("No categories yet")).to_be_visible()
