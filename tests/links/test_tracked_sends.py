"""`track_links`, from the send to the click."""

import re

from visiting import TARGET, leads_to, visit

from harness import PUBLIC_URL, eventually
from tidings import clock
from tidings.actions import retention
from tidings.simulator import ChatSimulator, TwilioSimulator, running
from tidings.testing import messages

SHORT = re.compile(rf"{PUBLIC_URL}/(\w+)\b(?!/)")
CHANNELS = ["push", "email", "sms", "chat"]


def test_a_persons_click_opens_their_own_delivery_on_its_own_channel(launch, outside):
    twilio, chat = TwilioSimulator(), ChatSimulator()
    with running(twilio, chat):
        outside.settings["providers"]["sms"] = twilio.section
        server = launch(**outside.settings)
        devices = [{"platform": "apns", "token": "ab" * 32}, chat.device("slack/ada")]
        ada = {"id": "ada", "email": "ada@example.com", "phone": "+14155550123", "devices": devices}
        server.load(
            [ada | {"topics": ["news"]}, {"id": "bob", "email": "bob@example.com", "topics": ["news"]}]
        )
        content = {"body": f"See {TARGET}.", "html": f'<a href="{TARGET}">Sale</a>', "track_links": True}
        sent = server.deliver(topics=["news"], channels=CHANNELS, **content)["id"]

    mails = {mail.recipient: messages.read("smtp", mail) for mail in outside.smtp.received}
    arrived = {
        "push": messages.read("apns", *outside.apns.received),
        "email": mails["ada@example.com"],
        "sms": messages.read("twilio", *twilio.received),
        "chat": messages.read("chat", *chat.received),
        "bob": mails["bob@example.com"],
    }
    paths = {channel: SHORT.search(message.text)[1] for channel, message in arrived.items()}
    assert len(set(paths.values())) == 5 and server.sql("SELECT url FROM tracked_links") == [(TARGET,)]
    assert f'href="{PUBLIC_URL}/{paths["email"]}"' in arrived["email"].html
    assert f"{PUBLIC_URL}/unsubscribe/" in arrived["email"].body

    def opened():
        return {(d["user"], d["channel"]) for d in server.deliveries(sent, status="opened")}

    visit(server, paths["bob"], "HEAD")
    visit(server, paths["bob"], agent="Mozilla/5.0 (compatible; LinkScanner)")
    for count, channel in enumerate(CHANNELS, 1):
        assert leads_to(server, paths[channel]) == TARGET
        assert server.items(f"/v1/notifications/{sent}/links") == [
            {"url": TARGET, "clicks": count, "bot_clicks": 2}
        ]
        assert opened() == {("ada", each) for each in CHANNELS[:count]}
    visit(server, paths["bob"])
    eventually(lambda: ("bob", "email") in opened())

    assert leads_to(server, paths["bob"][::-1]) == 404
    assert (
        server.http.post("/v1/links", json={"url": "https://b.example", "alias": paths["bob"]}).status_code
        == 422
    )
    server.post("/v1/apps", {"name": "other"})
    assert (
        server.http.get(f"/v1/notifications/{sent}/links", headers={"Tidings-App": "other"}).status_code
        == 404
    )


def test_a_tracked_link_outlives_its_notification_and_a_critical_one_is_left_alone(embed, outside):
    server = embed(**outside.settings, links={"max_age": 600})
    send = {"to": {"addresses": [{"email": "ada@example.com"}]}, "channels": ["email"], "title": "Hi"}
    for critical in (False, True):
        body = send | {"body": TARGET, "track_links": True, "critical": critical}
        server.finished(server.post("/v1/notifications", body)["id"])
    tracked, plain = (mail.text.strip() for mail in outside.smtp.received)
    path = SHORT.fullmatch(tracked)[1]
    assert (plain, visit(server, path).headers["cache-control"]) == (TARGET, "no-store")

    def after(days):
        server.pass_time(days * 86_400)
        server.run(retention.clean_up(server.core, clock.now()))
        server.run(server.services.shortener.clean_up())
        answer = leads_to(server, path)
        server.run(server.services.shortener.clicks.flush())
        return answer, server.count("notifications")

    assert [after(365), after(366)] == [(TARGET, 0), (410, 0)]


def test_a_templates_links_and_a_digests_are_tracked(embed, outside):
    server = embed(**outside.settings)
    server.load([{"id": "ada", "email": "ada@example.com", "topics": ["news"]}])
    body = "{{ data.page }}?for={{ user.id }} or leave at https://shop.example/unsubscribe"
    server.put("/v1/templates/sale", {"title": "Sale", "body": body, "url": "{{ data.page }}"})
    send = {"to": {"topics": ["news"]}, "channels": ["email"], "template": "sale", "track_links": True}
    server.finished(server.post("/v1/notifications", send | {"data": {"page": TARGET}})["id"])
    for page in ("/1", "/2"):
        gathered = send | {"data": {"page": TARGET + page}, "digest": {"key": "k", "window": 60}}
        sent = server.post("/v1/notifications", gathered)["id"]
        eventually(lambda sent=sent: server.deliveries(sent))
    server.pass_time(61)
    eventually(lambda: len(outside.smtp.received) == 2)

    single, digest = (mail.text for mail in outside.smtp.received)
    assert [leads_to(server, path) for path in SHORT.findall(single)] == [f"{TARGET}?for=ada", TARGET]
    assert "https://shop.example/unsubscribe" in single
    assert [leads_to(server, path) for path in SHORT.findall(digest)] == [f"{TARGET}/1", f"{TARGET}/2"]
    eventually(lambda: [d["status"] for d in server.items("/v1/users/ada/deliveries")].count("opened") == 2)
