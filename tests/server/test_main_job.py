"""From a CSV file to what happened to each recipient."""


def test_one_send_reaches_a_topic_on_all_four_channels(launch, outside):
    server = launch(**outside.settings)
    imported = server.upload(
        "Email, First Name, Plan\nAda@example.com, Ada, pro\ngrace@example.com, Grace, free\n", topic="news"
    )
    assert (imported["imported"], imported["errors"]) == (2, [])
    server.post("/v1/users/ada@example.com/devices", {"platform": "apns", "token": "ab" * 32})
    hook = server.post(
        "/v1/users/grace@example.com/devices", {"platform": "webhook", "url": outside.hooks.url("/g")}
    )
    outside.hooks.secrets["/g"] = hook["secret"]

    sent = server.deliver(
        topics=["news"], title="We are live", body="Grüße", channels=["inbox", "push", "webhook", "email"]
    )

    assert sent["state"] == "done"
    assert sent["counts"] == {
        "inbox": {"delivered": 2},
        "push": {"dispatched": 1, "suppressed": 1},
        "email": {"dispatched": 2},
        "webhook": {"dispatched": 1, "suppressed": 1},
    }
    (item,) = server.inbox("ada@example.com")
    assert (item["id"], item["title"], item["topic"], item["read"]) == (
        sent["id"],
        "We are live",
        "news",
        False,
    )
    (push,), (call,) = outside.apns.received, outside.hooks.received
    assert (push.token, push.payload["aps"]["alert"]["body"]) == ("ab" * 32, "Grüße")
    assert (call.payload["data"]["id"], call.payload["data"]["user"]) == (sent["id"], "grace@example.com")
    assert sorted(mail.recipient for mail in outside.smtp.received) == [
        "Ada@example.com",
        "grace@example.com",
    ]
    assert outside.apns.violations == outside.smtp.violations == outside.hooks.violations == []

    assert server.outcomes(sent["id"], channel="push") == {
        "ada@example.com": ("dispatched", None),
        "grace@example.com": ("suppressed", "no_address"),
    }
    timeline = server.items("/v1/users/grace@example.com/deliveries")
    assert [(d["channel"], d["status"]) for d in timeline] == [
        ("inbox", "delivered"),
        ("push", "suppressed"),
        ("email", "dispatched"),
        ("webhook", "dispatched"),
    ]
    assert (timeline[3]["id"], timeline[3]["attempts"][0]["device"]) == (call.id, hook["id"])
    assert server.stop() == 0
