"""A job that keeps crashing is narrowed down, and only what is at fault is set aside."""

import pytest
from senders import assert_nothing_left, hooked, repeats

from harness import eventually

HOOK = ["webhook"]


def number_of(server, user):
    return server.sql(f"SELECT number FROM users WHERE id = '{user}'")[0][0]


def refuse(server, event, condition):
    """Makes such a write to the deliveries fail, until the function returned is called."""
    trigger = f"CREATE TRIGGER refusal BEFORE {event} ON deliveries FOR EACH ROW WHEN ({condition})"
    if server.database_url:
        server.sql("CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE ''no''; END' LANGUAGE plpgsql")
        server.sql(f"{trigger} EXECUTE FUNCTION refuse()")
        return lambda: server.sql("DROP TRIGGER refusal ON deliveries")
    server.sql(f"{trigger} BEGIN SELECT RAISE(ABORT, 'no'); END")
    return lambda: server.sql("DROP TRIGGER refusal")


def assert_only_exhausted(server, sent, user, size):
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": size - 1, "exhausted": 1}}
    (delivery,) = server.deliveries(sent, status="exhausted")
    assert (delivery["user"], delivery["reason"].startswith("Internal error: ")) == (user, True)
    assert_nothing_left(server)


@pytest.mark.parametrize("size", [150, 1200])
def test_a_recipient_who_cannot_be_read_is_the_only_one_set_aside(launch, hooks, size):
    server = launch()
    hooked(server, hooks, "a", size)
    if server.database_url:
        server.sql("ALTER TABLE users ALTER id DROP NOT NULL")
        damage = "UPDATE users SET id = NULL WHERE number = {}"
    else:
        damage = "UPDATE users SET id = x'00' WHERE number = {}"
    victim = number_of(server, "a-77")
    server.sql(damage.format(victim))
    sent = server.send(topics=["a"], channels=HOOK)
    server.finished(sent)
    server.sql(f"UPDATE users SET id = 'a-77' WHERE number = {victim}")
    assert_only_exhausted(server, sent, "a-77", size)
    assert repeats(hooks.attempts) == []

    server.post(f"/v1/notifications/{sent}/retry")
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": size}}


def test_a_recipient_whose_result_cannot_be_recorded_is_the_only_one_set_aside(launch, hooks):
    server = launch()
    hooked(server, hooks, "a", 150)
    refuse(server, "UPDATE", f"NEW.user_no = {number_of(server, 'a-77')} AND NEW.status = 1")
    assert_only_exhausted(server, server.send(topics=["a"], channels=HOOK), "a-77", 150)


def test_expansion_that_was_set_aside_holds_up_nobody_and_retry_resumes_it(launch, hooks):
    server = launch()
    hooked(server, hooks, "a", 1500)
    mend = refuse(server, "INSERT", f"NEW.user_no = {number_of(server, 'a-1300')}")
    sent = server.send(topics=["a"], channels=HOOK, task="news")
    neighbour = server.send(users=["a-0"], channels=HOOK, task="news")

    counts = server.finished(sent)["counts"]["webhook"]
    assert (sum(counts.values()), counts["exhausted"] >= 200) == (1500, True)
    assert server.outcomes(sent, user="a-1300")["a-1300"][1].startswith("Internal error: ")
    assert server.finished(neighbour)["counts"] == {"webhook": {"dispatched": 1}}

    mend()
    server.post(f"/v1/notifications/{sent}/retry")
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": 1500}}
    assert repeats(hooks.attempts) == []
    assert_nothing_left(server)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE contents SET plan = '[]' WHERE notification_id = {}",
        "UPDATE notifications SET progress = '[]' WHERE id = {}",
        "UPDATE jobs SET payload = 'junk' WHERE notification_id = {}",
    ],
    ids=["content", "progress", "job"],
)
def test_a_damaged_notification_stops_neither_its_lane_nor_the_next_start(launch, hooks, damage):
    server = launch()
    server.post("/v1/queues/pause")
    sent = [server.send(users=[user], channels=HOOK) for user in hooked(server, hooks, "a", 5)]
    damaged = sent.pop(2)
    server.sql(damage.format(damaged))
    server.post("/v1/queues/resume")
    for notification in sent:
        assert server.finished(notification, 20)["counts"] == {"webhook": {"dispatched": 1}}
    eventually(lambda: "set aside" in server.log())
    assert server.stop() == 0
    assert server.start().deliver(users=["a-2"], channels=HOOK)["counts"] == {"webhook": {"dispatched": 1}}
    assert len(hooks.attempts) == 5
