from console_steps import CLOSED_NETWORK, dialog, enter, field, fill, follow, points_at, press, row, says
from playwright.sync_api import expect

from harness import eventually
from tidings.simulator import ShopSimulator, running
from tidings.simulator.content import Content
from tidings.simulator.shop import HTML


def test_a_product_is_tried_listed_watched_and_given_a_rule(launch, page, tolerated):
    tolerated.append("status of 422")
    shop = ShopSimulator()
    with running(shop):
        url = shop.sell("/lamp", "19.90")
        server = launch(network=CLOSED_NETWORK, crawler={"host_rate": 1000})
        enter(page, server, "products/read")
        fill(page, Product_page=url)
        press(page, "Read the price")
        expect(page.get_by_label("Reading")).to_contain_text("19.90 USD")

        follow(page.get_by_role("main"), "Products")
        press(page, "List the first")
        fill(page, URLs=f"{url}\n\nlamp")
        press(page, "List them")
        points_at(field(page, "URLs"), "line 3")
        fill(page, URLs=url)
        press(page, "List them")
        expect(page.get_by_role("img", name="Price, at most 19.90")).to_be_visible()

        press(page, "Add a watch")
        fill(dialog(page), User="ada", At_or_below_the_price="15.50")
        press(page, "Watch")
        expect(row(page, "ada")).to_contain_text("15.50 USD")
        fill(page, Or_a_drop_in_percent="ten")
        press(page, "Set the rule")
        points_at(field(page, "Or a drop in percent"), "percent_drop")
        fill(page, Or_a_drop_in_percent="10")
        press(page, "Set the rule")
        expect(row(page, "ada")).to_contain_text("10% off")
        press(page, "Lift the rule")
        expect(row(page, "ada")).to_contain_text("15.50 USD")
        product_page = page.url

        page.goto(f"{server.url}/console/products/hosts")
        expect(row(page, "127.0.0.1")).to_contain_text("ok")
        page.goto(product_page)
        press(page, "End")
        press(dialog(page), "End")
        says(page, "ended")
        press(page, "Take off the list")
        says(page, "changed")
        (product,) = server.items("/v1/products")
        assert (product["listed"], product["watchers"], product["rule"]) == (False, 0, None)

        shop.pages["/vague"] = Content(headers=HTML, body=b"<h1>Rug</h1><p>$25.00</p><p>Or $31.00</p>")
        watch = server.post("/v1/users/bob/watches", {"url": shop.url("/vague")})
        eventually(lambda: server.items("/v1/users/bob/watches")[0]["state"] == "unconfident", 10)
        page.goto(f"{server.url}/console/products/{watch['product']}")
        press(page, "Confirm 25.00")
        expect(row(page, "bob")).to_contain_text("watching")
