from console_steps import enter, field, fill, follow, points_at, press, row, says
from playwright.sync_api import expect


def test_the_brake_holds_sends_which_are_weighed_cancelled_or_let_go(api, page, tolerated):
    tolerated.append("status of 422")
    enter(page, api, "queues")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    press(page, "Pause all")
    expect(page.get_by_text("The brake is on for the whole app")).to_be_visible()
    mistake, wanted = (api.send(users=["ada", "bob"], task=task) for task in ("mistake", "wanted"))

    weighing = page.get_by_label("Weigh a task")
    fill(weighing, Task="wanted", Share_of_its_priority="0")
    press(page, "Set weight")
    points_at(field(weighing, "Share of its priority"), "0.001")
    fill(weighing, Share_of_its_priority="2.5")
    press(page, "Set weight")
    expect(row(page, "wanted")).to_contain_text("2.5")

    follow(row(page, "mistake"), "Cancel task…")
    expect(page.get_by_text("2 waiting now")).to_be_visible()
    assert api.status(mistake)["state"] != "cancelled"
    press(page, "Cancel these sends")
    says(page, "of 1 notification.")
    press(page, "Resume")
    says(page, "The brake is off")
    assert (api.status(mistake)["state"], api.finished(wanted)["state"]) == ("cancelled", "done")
