"""SIGKILL between a price change and its alerts."""

from watched import NO_CRAWLING, URL

from embedded import names
from harness import eventually

WATCHERS = 20_000


def test_a_kill_before_and_among_the_alerts_loses_none_and_doubles_none(launch):
    server = launch(**NO_CRAWLING | {"role": ["api"]})
    server.post("/v1/prices", {"items": [{"url": URL, "price": "100", "currency": "EUR"}]})
    users = names(WATCHERS)
    for start in range(0, WATCHERS, 10_000):
        items = [{"user": user, "url": URL} for user in users[start : start + 10_000]]
        assert server.post("/v1/watches", {"items": items})["errors"] == []
    drops = ["90", "80", "70"]
    server.post("/v1/prices", {"items": [{"url": URL, "price": p, "currency": "EUR"} for p in drops]})
    server.kill()

    def count(table):
        return server.sql(f"SELECT count(*) FROM {table}")[0][0]

    assert (count("price_checks"), count("notifications")) == (3, 0)
    server.settings["role"] = NO_CRAWLING["role"]
    for _ in range(2):
        sent = count("notifications")
        server.start()
        eventually(lambda sent=sent: count("notifications") > sent or not count("price_checks"))
        server.kill()
    server.start()
    eventually(lambda: not count("price_checks"))

    finished = [server.finished(notification["id"]) for notification in server.items("/v1/notifications")]
    for price in drops:
        assert (
            sum(n["counts"]["inbox"]["delivered"] for n in finished if n["data"]["price"] == price)
            == WATCHERS
        )
    assert server.sql("SELECT count(*), count(DISTINCT user_no) FROM inbox") == [(3 * WATCHERS, WATCHERS)]
    for user in users[::997]:
        assert [item["data"]["price"] for item in server.inbox(user)] == drops[::-1]
