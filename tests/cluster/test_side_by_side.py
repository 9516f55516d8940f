"""A claim runs beside other writes. Each test has one of those commit at the worst moment."""

from contextlib import closing

import pytest

from embedded import Embedded, in_seconds, names, with_hooks
from tidings.inbox import buckets
from tidings.inbox import store as inbox
from tidings.pipeline.claim import claim, reap
from tidings.pipeline.ledger import Ledger
from tidings.pipeline.start import start
from tidings.queue import outbox
from tidings.storage.database import Database, concurrent
from tidings.storage.postgres import Postgres
from tidings.storage.transaction import Tx


@pytest.fixture
def api(postgres, tmp_path, monkeypatch):
    settings = {"role": ["api"], "fanout": {"merge_on_read_above": 2}}
    with closing(Embedded(tmp_path, postgres.new_database(), monkeypatch, settings)) as api:
        yield api


def as_a_claim(api, function):
    async def run():
        database = Database(Postgres(api.database_url, shared=True))
        try:
            await database.write(concurrent(function))
        finally:
            await database.close()

    api.run(run())


def test_an_item_is_replaced_though_its_bucket_is_being_merged(api, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 1)
    first, *_ = [api.send(users=["ada"]) for _ in range(5)]
    (user,) = api.write(inbox.written_to, int(first), 0)
    run_batch = Tx.run_batch

    def after_a_merge(tx, *arguments, **parameters):
        while tx.concurrent and api.write(buckets.merge_step, 100):
            pass
        return run_batch(tx, *arguments, **parameters)

    monkeypatch.setattr(Tx, "run_batch", after_a_merge)
    as_a_claim(api, lambda tx: inbox.replace(tx, int(first), [user]))
    assert first not in [item["id"] for item in api.inbox("ada")]


def test_a_broadcast_counts_exactly_those_who_get_it_though_one_is_leaving(api):
    api.subscribe("news", users := names(3))
    sent = int(api.send(topics=["news"], channels=["inbox"], send_at=in_seconds(60)))

    def publish(tx):
        ledger = Ledger(tx, api.core)
        ledger.open([sent])
        start(ledger, [ledger.entries[sent]])
        if tx.concurrent:
            api.delete("/v1/topics/news/subscribers/u0")
        ledger.commit()

    as_a_claim(api, publish)
    assert api.status(sent)["counts"]["inbox"] == {"delivered": sum(len(api.inbox(u)) for u in users)}


def test_a_job_that_was_leased_just_before_its_deadline_is_left_to_its_worker(api, hooks, monkeypatch):
    with_hooks(api, hooks, ["ada"])
    sent = api.send(users=["ada"], channels=["webhook"], ttl=10)
    (lease,) = api.write(claim, api.core, dict.fromkeys(api.write(outbox.lanes), 100)).leases
    api.pass_time(11)
    monkeypatch.setattr(outbox, "overdue", lambda *_: [(lease.job.id, 1)])
    api.write(reap, api.core)
    assert api.status(sent)["counts"]["webhook"] == {"queued": 1}
