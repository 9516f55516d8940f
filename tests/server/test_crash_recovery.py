"""Whatever stops the server or its database, every answered send arrives and is counted once."""

import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from senders import assert_nothing_left, hooked, paced, repeats

import postgres as postgres_server
from harness import LOOPBACK, Api, Server, eventually

BOTH = ["inbox", "webhook"]


def arrivals(hooks):
    """For each (notification, user), the ids under which it came."""
    ids = defaultdict(set)
    for call in hooks.received:
        data = call.payload["data"]
        ids[data["id"], data["user"]].add(call.id)
    return ids


def assert_arrived_once(server, hooks, audiences):
    for notification, users in audiences.items():
        counts = server.finished(notification, 120)["counts"]
        assert counts == {"inbox": {"delivered": len(users)}, "webhook": {"dispatched": len(users)}}
    ids = arrivals(hooks)
    assert ids.keys() == {(n, user) for n, users in audiences.items() for user in users}
    assert {len(each) for each in ids.values()} == {1}
    assert len(set().union(*ids.values())) == len(ids)
    assert server.sql("SELECT count(*) FROM inbox")[0][0] == len(ids)
    assert server.sql("SELECT count(*) FROM (SELECT DISTINCT user_no, position FROM inbox) i") == [
        (len(ids),)
    ]
    assert server.sql("SELECT status, count(*) FROM deliveries GROUP BY status") == [(1, len(ids))]
    assert_nothing_left(server)


def test_sigkill_at_random_moments_loses_nothing_and_doubles_no_inbox_item(launch, hooks):
    chance, server = random.Random(2), launch()
    users = hooked(server, hooks, "all", 10_000)
    audiences = {server.send(topics=["all"], channels=BOTH): users}
    enough = threading.Event()

    def keep_sending(name):
        """A send that got no answer is repeated under its key, as a client would."""
        client, pick = Api(server.url), random.Random(name)

        def answer(some, key):
            try:
                return client.send(users=some, channels=BOTH, idempotency_key=key)
            except httpx.TransportError:
                return None

        for number in range(600):
            if enough.is_set():
                return
            some = pick.sample(users[:50], 3)
            audiences[eventually(lambda s=some, key=f"{name}-{number}": answer(s, key), 90)] = some

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_sending, name) for name in "ab"]
        try:
            for moment in sorted(chance.sample(range(1, 10_000), 5)):
                hooks.wait(moment, seconds=90)
                server.kill()
                server.start()
        finally:
            enough.set()
    for client in clients:
        client.result()

    assert len(audiences) > 1
    assert_arrived_once(server, hooks, audiences)
    for user in users[:50] + chance.sample(users, 50):
        expected = sorted(n for n, some in audiences.items() if user in some)
        assert sorted(item["id"] for item in server.inbox(user)) == expected


def test_a_campaign_goes_on_from_its_checkpoint_after_sigkill(launch, hooks):
    server = launch(fanout={"campaign_above": 1000, "shard_size": 450}, providers=paced(2000))
    users = hooked(server, hooks, "all", 2500)
    sent = server.send(topics=["all"], channels=BOTH)
    for moment in (500, 1400):
        hooks.wait(moment)
        server.kill()
        server.start()
    assert_arrived_once(server, hooks, {sent: users})
    assert server.status(sent)["campaign"]
    assert len(hooks.received) < 2500 + 1400


def test_an_attempt_that_a_crash_left_unanswered_is_repeated_under_the_same_id(launch, hooks):
    server = launch()
    hooks.hang("/a-0")
    sent = server.send(users=hooked(server, hooks, "a", 1), channels=["webhook"])
    hooks.wait(1, attempts=True)
    server.kill()
    assert server.start().finished(sent, 20)["counts"] == {"webhook": {"dispatched": 1}}
    first, second = hooks.attempts
    assert first.id == second.id


def test_sigterm_waits_for_what_is_in_flight_and_nothing_is_repeated(launch, hooks):
    server = launch()
    users = hooked(server, hooks, "all", 2000)
    hooks.delay("*", 0.1)
    sent = server.send(topics=["all"], channels=BOTH)
    hooks.wait(100)
    assert server.stop() == 0
    assert server.sql("SELECT count(*) FROM jobs WHERE token IS NOT NULL") == [(0,)]
    assert server.sql("SELECT count(*) FROM deliveries WHERE status = 1") == [(len(hooks.attempts),)]
    hooks.clear_scripts()
    assert_arrived_once(server.start(), hooks, {sent: users})
    assert repeats(hooks.attempts) == []


def test_a_worker_whose_lease_was_taken_cannot_record(launch, hooks):
    server = launch()
    hooks.hang("/a-0")
    sent = server.send(users=hooked(server, hooks, "a", 1), channels=["webhook"])
    hooks.wait(1, attempts=True)
    server.sql("UPDATE jobs SET token = token + 1")
    hooks.release()
    eventually(lambda: "lease lost" in server.log())
    assert server.status(sent)["counts"] == {"webhook": {"queued": 1}}

    server.sql("UPDATE jobs SET due_at = 0")
    assert server.finished(sent)["counts"] == {"webhook": {"dispatched": 1}}
    assert (len(hooks.received), len(server.deliveries(sent)[0]["attempts"])) == (2, 1)


@pytest.fixture
def own_postgres():
    postgres_server.require()
    with postgres_server.Postgres() as database:
        yield database


def test_postgresql_restarting_in_mid_send_loses_nothing_and_counts_nothing_twice(
    own_postgres, hooks, tmp_path
):
    settings = {"network": LOOPBACK, "providers": paced(1000)}
    server = Server(tmp_path / "server", own_postgres.new_database(), settings).start()
    try:
        users = hooked(server, hooks, "all", 3000)
        sent = server.send(topics=["all"], channels=BOTH)
        for moment, crash in ((300, False), (1500, True)):
            hooks.wait(moment, seconds=60)
            own_postgres.stop(immediate=crash)
            refused = server.http.post("/v1/notifications", json={"to": {"users": ["ada"]}, "title": "Hi"})
            assert refused.status_code == 503
            own_postgres.start()
        assert_arrived_once(server, hooks, {sent: users})
        attempts = Counter(len(d["attempts"]) for d in server.deliveries(sent, channel="webhook"))
        assert attempts == {1: 3000}
        assert server.stop() == 0
    finally:
        server.kill()
