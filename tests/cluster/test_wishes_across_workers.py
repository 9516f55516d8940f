"""Limits and digests hold when several processes work on the same users."""

from collections import Counter

from embedded import names
from harness import eventually


def test_workers_on_different_lanes_share_each_users_window_and_digest(node, outside):
    limits = {"per_user": "3/day", "over_limit": "drop", "categories": {"likes": {"per_user": "none"}}}
    first, *others = (node(**outside.settings, limits=limits) for _ in range(2))
    users = names(150)
    first.load(
        [{"id": user, "devices": [{"platform": "apns", "token": user.encode().hex()}]} for user in users]
    )
    first.put("/v1/templates/all", {"title": "{{ count }}"})
    first.post("/v1/queues/pause", {"provider": "ios"})
    for task in names(12):
        first.send(users=users, channels=["push"], task=task)
    first.post("/v1/queues/resume", {})
    digest = {"key": "k", "window": 0.02, "template": "all"}
    for server in (first, *others) * 8:
        server.send(users=users[:40], channels=["push"], category="likes", digest=digest)
    eventually(lambda: first.sql("SELECT count(*) FROM jobs") == [(0,)], 60)

    plain, gathered = Counter(), Counter()
    for push in {push.payload["delivery"]: push for push in outside.apns.received}.values():
        if (title := push.payload["aps"]["alert"]["title"]) == "Hello":
            plain[push.token] += 1
        else:
            gathered[push.token] += int(title)
    assert (list(plain.values()), list(gathered.values())) == ([3] * 150, [16] * 40)
    assert first.sql("SELECT count(*) FROM waiting") == [(0,)]
