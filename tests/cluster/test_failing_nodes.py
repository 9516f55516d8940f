"""Nodes that die, stall, or have the wrong time."""

import asyncio
import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from nodes import errors_of, senders, together, with_hooks

from harness import eventually
from tidings import clock
from tidings.pipeline import duties
from tidings.simulator import ANY, Answer
from tidings.storage.database import Database
from tidings.storage.postgres import Postgres

_NOW = "extract(epoch FROM clock_timestamp()) * 1000"


def let_leases_age(node, seconds):
    """As waiting would."""
    node.sql(f"UPDATE jobs SET due_at = due_at - {seconds * 1000} WHERE token IS NOT NULL")


def test_a_dead_workers_jobs_are_taken_and_a_stalled_one_cannot_overwrite_its_successor(cluster, hooks):
    api, doomed = together(cluster.node("api"), cluster.node("worker"))
    with_hooks(api, hooks, 20)
    hooks.hang(ANY, 20)
    sent = api.send(topics=["news"], channels=["webhook"])
    hooks.wait(20, attempts=True)
    doomed.kill()
    # The next worker's answers will say that every device is gone, but it stalls before it reads them.
    hooks.script(ANY, Answer(410, hang=True), 20)
    stalled = cluster.node("worker").start()
    assert len(hooks.attempts) == 20
    let_leases_age(api, 25)
    hooks.wait(40, attempts=True)
    stalled.process.send_signal(signal.SIGSTOP)
    hooks.release()
    successor = cluster.node("worker").start()
    let_leases_age(api, 25)
    assert api.finished(sent, seconds=10)["counts"] == {"webhook": {"dispatched": 20}}
    assert senders(hooks.received) == {successor.process.pid}

    stalled.process.send_signal(signal.SIGCONT)
    eventually(lambda: "lease lost" in stalled.log())
    assert stalled.stop() == 0
    assert api.status(sent)["counts"] == {"webhook": {"dispatched": 20}}
    assert {len(delivery["attempts"]) for delivery in api.deliveries(sent)} == {1}
    assert api.get("/v1/users/u0/devices")["items"][0]["active"]
    assert len(hooks.attempts) == 60 and len({call.id for call in hooks.attempts}) == 20


def test_a_node_keeps_the_databases_time_whatever_its_own_clock_does(cluster, hooks, tmp_path):
    (lead := tmp_path / "lead").write_text("3600")
    right, wrong = together(cluster.node("api", "worker"), cluster.node(flags=["--clock", lead]))
    with_hooks(right, hooks, 1)
    hooks.hang(ANY, 1)
    later = right.send(users=["u0"], send_at=(datetime.now(UTC) + timedelta(minutes=30)).isoformat())
    held = wrong.send(users=["u0"], ttl=600)
    hooks.wait(1, attempts=True)

    def is_on_time():
        # A token's expiry shows the node's idea of the time.
        expires_at = datetime.fromisoformat(
            wrong.post("/v1/users/u0/tokens", {"expires_in": 60})["expires_at"]
        )
        return abs(expires_at - datetime.now(UTC) - timedelta(seconds=60)) < timedelta(seconds=30)

    def pulses(count):
        ((due_at,),) = right.sql(sql := "SELECT due_at FROM duties WHERE name = 'pulse'")
        eventually(lambda: right.sql(sql)[0][0] >= due_at + count * 2000)

    assert is_on_time()
    lead.write_text("7200")
    wrong.process.send_signal(signal.SIGUSR1)
    pulses(1)
    hooks.release()
    assert right.finished(held)["counts"]["webhook"] == {"dispatched": 1}
    assert len(hooks.attempts) == 1 and right.status(later)["state"] == "scheduled"

    # Alone, and with nothing to write, it must still find out that it has been set back.
    right.stop()
    lead.write_text("-3600")
    wrong.process.send_signal(signal.SIGUSR1)
    right.sql(f"UPDATE jobs SET due_at = {_NOW}")
    pulses(1)
    assert is_on_time() and errors_of(right, wrong) == []


async def test_of_the_nodes_that_ask_for_a_periodic_duty_one_does_it(postgres, monkeypatch):
    monkeypatch.setattr(clock, "_lead", 0)
    url, done = postgres.new_database(), []
    databases = [Database(Postgres(url, shared=True)) for _ in range(4)]
    databases[0].open()

    async def all_ask(name):
        async def duty():
            done.append(name)

        cores = [SimpleNamespace(database=database) for database in databases]
        loops = [asyncio.create_task(duties.once_in(core, name, 3600, duty)) for core in cores]
        await asyncio.sleep(0)
        for _ in range(2):  # These commit after the asks.
            await asyncio.gather(*(database.write(lambda tx: None) for database in databases))
        for loop in loops:
            loop.cancel()

    for name in "abcdea":
        await all_ask(name)
    assert done == list("abcde")
    await databases[0].write(lambda tx: tx.run("UPDATE duties SET due_at = due_at - 10 * 3600000"))
    for name in "aa":  # Turns that were missed are not made up for.
        await all_ask(name)
    assert done == list("abcdea")
    for database in databases:
        await database.close()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the processes through /proc")
def test_workers_share_a_port_are_replaced_and_end_with_their_parent(cluster, hooks):
    api = cluster.node(workers=2, providers={"webhook": {"type": "webhook", "rate": 400}}).start()
    listed = Path(f"/proc/{api.process.pid}/task/{api.process.pid}/children")

    def children():
        return set(map(int, listed.read_text().split()))

    eventually(lambda: len(children()) == 2)
    with_hooks(api, hooks, 200)
    eventually(lambda: api.deliver(topics=["news"]) and senders(hooks.attempts) == children())
    os.kill(killed := min(children()), signal.SIGKILL)
    eventually(lambda: len(children() - {killed}) == 2)
    hooks.attempts.clear()
    eventually(lambda: api.deliver(topics=["news"]) and senders(hooks.attempts) == children())
    assert api.stop() == 0
    assert api.log().count('"event":"stopped"') == 2 and api.banner.count("is serving") == 1
