"""The pages about settings, on a phone in the dark, with the worst that a name can hold."""

from console_steps import CLOSED_NETWORK, sign_in

from harness import segment

ODD = "<img id=injected src=x>\"'`{{ 7*7 }} \u202eאבג مرحبا " + "W" * 140
LONG_URL = "http://127.0.0.1:1/\"'><i id=injected>" + "w" * 900


def test_odd_text_stays_text_and_breaks_no_layout(launch, new_context, accessible):
    server, odd = launch(network=CLOSED_NETWORK), segment(ODD)
    mail = {"type": "smtp", "host": "127.0.0.1", "port": 1, "from": "a@example.com", "footer": ODD}
    server.put(f"/v1/providers/{odd}", mail)
    server.put(f"/v1/topics/{odd}", {"name": ODD, "template": ODD, "via": {"email": ODD}})
    server.subscribe(ODD, [ODD])
    server.put(f"/v1/templates/{odd}", {"title": ODD, "category": ODD, "locales": {"ar": {"body": ODD}}})
    server.put(f"/v1/categories/{odd}", {"label": ODD, "defaults": {"sms": False}})
    server.post("/v1/queues/pause", {"task": ODD})
    server.send(users=[ODD], task=ODD)
    server.post("/v1/links", {"url": LONG_URL, "title": ODD, "alias": "W" * 40})
    server.post("/v1/prices", {"items": [{"url": LONG_URL, "title": ODD, "price": "9", "currency": "EUR"}]})
    product = server.post(f"/v1/users/{odd}/watches", {"url": LONG_URL})["product"]
    server.post("/v1/hooks", {"url": LONG_URL, "events": ["user"]})
    server.upload(f"email\n{'w' * 150}@example.com\n", topic=ODD, **{"as": "unsubscribed"})
    server.post("/v1/keys", {"name": ODD, "app": server.post("/v1/apps", {"name": "W" * 64})["name"]})

    context = new_context(viewport={"width": 360, "height": 700}, color_scheme="dark")
    page = context.new_page()
    sign_in(page, server)
    for path in (
        *("topics", f"topics/{odd}", "suppressions"),
        *("templates", f"templates/{odd}", f"templates/{odd}/versions", "templates/-/categories"),
        *("queues", f"queues/cancel?task={odd}", "links", f"links/{'W' * 40}"),
        *("products", f"products/{product}", f"products/{product}/history"),
        *("providers", f"providers/{odd}", "providers/-/hooks", "access", "access/keys"),
    ):
        assert page.goto(f"{server.url}/console/{path}").ok, path
        assert page.locator("#injected").count() == 0, path
        assert "w" * 40 in page.get_by_role("main").inner_text().lower(), path
        assert page.evaluate(
            "[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)"
        ), path
        accessible(page)
