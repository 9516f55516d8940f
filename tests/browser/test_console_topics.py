from console_steps import dialog, downloaded, enter, field, fill, follow, points_at, press, row, says, upload
from playwright.sync_api import expect


def test_a_topic_is_made_set_up_and_given_subscribers(api, page, tolerated):
    tolerated.append("status of 422")
    enter(page, api, "topics")
    press(page, "Create the first")
    fill(page, Id="news/eu", Name="News")
    press(page, "Create topic")

    fill(page, From="not an address", Reply_to="help@example.com")
    field(page, "email").check()
    press(page, "Save settings")
    points_at(field(page, "From"), "from")
    fill(page, From="news@example.com")
    press(page, "Save settings")
    says(page, "saved")
    expected = {
        "name": "News",
        "channels": ["email"],
        "from": "news@example.com",
        "reply_to": "help@example.com",
    }
    assert api.get("/v1/topics/news%2Feu").items() >= expected.items()

    press(page, "Add subscribers")
    fill(page, Users="ada\n\n bob \n")
    press(page, "Subscribe")
    says(page, "Subscribed 2")
    press(row(page, "ada"), "Change")
    field(dialog(page), "muted").check()
    press(dialog(page), "Save")
    says(page, "changed")
    press(row(page, "bob"), "Change")
    press(dialog(page), "Unsubscribe")
    says(page, "unsubscribed")
    assert [(e["user"], e["muted"]) for e in api.items("/v1/topics/news%2Feu/subscribers")] == [("ada", True)]


def test_a_refused_form_leaves_the_next_page_in_reach(api, page, tolerated):
    tolerated.append("status of 422")
    api.subscribe("news", (f"u{number:02}" for number in range(30)))
    enter(page, api, "topics/news")
    press(page, "Add")
    fill(page, Users="x" * 201)
    press(page, "Subscribe")
    points_at(field(page, "Users"), "200 characters")
    press(page, "Go back")
    follow(page, "Next page")
    expect(page.get_by_role("button", name="Change")).to_have_count(5)


def test_an_import_says_how_it_used_each_column_and_which_rows_were_bad(api, page, accessible, tolerated):
    tolerated.append("status of 422")
    people = "Kunde;Mail;Plan\nada;ada@example.com;pro\nbob;<b>bob@;free\n"
    enter(page, api, "import?topic=news")
    fill(page, Columns="Kunde:nonsense")
    upload(page, "people.csv", people)
    points_at(field(page, "Columns"), "unknown field")

    fill(page, Columns="Kunde:id")
    upload(page, "people.csv", people)
    says(page, "Imported 1 row. Left out 1 bad row")
    expect(row(page, "Plan")).to_contain_text("data.plan")
    expect(row(page, "<b>bob@").get_by_role("cell").first).to_have_text("3")
    assert downloaded(page, "as CSV").splitlines()[1].startswith(b'3,"Column')
    accessible(page)

    fill(page, Columns="")
    upload(page, "people.ndjson", '{"id": "cy"}\n{"id": "di"}\n')
    says(page, "Imported 2 rows.")
    assert [edge["user"] for edge in api.items("/v1/topics/news/subscribers")] == ["ada", "cy", "di"]


def test_an_address_is_suppressed_looked_up_and_lifted(api, page):
    enter(page, api, "suppressions")
    press(page, "Suppress an address")
    fill(page, Email_or_phone="+44 20 7946 0958")
    press(page, "Suppress")
    expect(row(page, "+442079460958")).to_contain_text("Everything")

    fill(page, Look_up_an_address="nobody")
    press(page, "Find")
    points_at(field(page, "Look up an address"), "not a phone number")
    follow(page, "Suppressions")
    press(page, "Lift")
    press(dialog(page), "Lift")
    says(page, "lifted")
    assert api.items("/v1/suppressions") == []
