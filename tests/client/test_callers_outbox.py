import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import django.apps
import django.db
import psycopg
import pytest
import sqlalchemy
import sqlalchemy.orm
from django.conf import settings
from go_between import LOSE_ANSWER, problem

from harness import eventually
from tidings import Outbox, Tidings
from tidings.client import BadArgument, NotFound, Unauthorized
from tidings.client.outbox_store import OutboxStore
from tidings.client.relay import Relay

outbox = Outbox()
ADA = {"users": ["ada"]}


@pytest.fixture
def database(new_database, tmp_path):
    """The application's own database, with the table."""
    location = new_database() or str(tmp_path / "application.db")
    with committing(location) as connection:
        outbox.create_table(connection)
    return location


@pytest.fixture
def store(database):
    with closing(OutboxStore(database, outbox)) as opened:
        yield opened


@pytest.fixture
def relay(api, proxy, store):
    with Tidings(proxy.url, api.key, app=api.app, retries=0) as client:
        yield Relay(client, store, lambda *_: None)


def connect(database):
    return psycopg.connect(database) if "://" in database else sqlite3.connect(database, timeout=30)


@contextmanager
def committing(database):
    with closing(connect(database)) as connection, connection:
        yield connection


def write(database, *titles):
    with committing(database) as connection:
        for title in titles:
            outbox.send(connection, to=ADA, title=title)


def titles(api):
    return [notification["title"] for notification in reversed(api.items("/v1/notifications"))]


def drain(relay):
    """Runs until the relay is idle, and returns the longer pauses that it asked for on the way."""
    asked = []
    relay.run(lambda seconds: asked.append(seconds) or 0 < seconds < 0.1)
    return [seconds for seconds in asked if seconds > 0.1]


@contextmanager
def library_connection(library, database):
    if library == "dbapi":
        with closing(connect(database)) as connection:
            yield connection
    elif library == "django":
        if not settings.configured:
            settings.configure(LOGGING_CONFIG=None, TIME_ZONE=None)
            django.apps.apps.populate([])
        chosen = {"ENGINE": "django.db.backends.sqlite3", "NAME": database}
        if "://" in database:
            options = psycopg.conninfo.conninfo_to_dict(database)
            chosen = {
                "ENGINE": "django.db.backends.postgresql",
                "NAME": options.pop("dbname"),
                "OPTIONS": options,
            }
        with closing(django.db.ConnectionHandler({"default": chosen})["default"]) as connection:
            connection.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
            yield connection
    else:
        url = database.replace("://", "+psycopg://") if "://" in database else f"sqlite:///{database}"
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with sqlalchemy.orm.Session(engine) if library == "session" else engine.connect() as connection:
            yield connection


@pytest.mark.parametrize("library", ["dbapi", "sqlalchemy", "session", "django"])
def test_rows_share_the_fate_of_the_transaction(library, database, store, relay, api):
    with library_connection(library, database) as connection:
        outbox.send(connection, to=ADA, title="Rolled back")
        connection.rollback()
    assert store.count_waiting() == 0

    with library_connection(library, database) as connection:
        outbox.create_table(connection)
        outbox.send(connection, to=ADA, title="100% {} :x ? '😀", sender="Shop <a@example.com>")
        outbox.post(connection, id=1, author="bob", title="Post")
        outbox.send(connection, to=ADA, title="Last")
        assert not relay.step()
        connection.commit()
    drain(relay)
    assert titles(api) == ["100% {} :x ? '😀", "Post", "Last"]
    assert store.count_waiting() == 0


def test_what_cannot_join_a_transaction_is_refused():
    class Asynchronous:
        async def commit(self):
            pass

    for connection in (sqlalchemy.create_engine("sqlite://"), Asynchronous(), None):
        with pytest.raises(BadArgument):
            outbox.send(connection, to=ADA, title="Lost")
    with pytest.raises(BadArgument):
        Outbox('x"; --')


def test_outages_are_sat_out_in_order(database, relay, proxy, api):
    write(database, "1", "2", "3")
    proxy.script += [LOSE_ANSWER, (502, b""), (429, b"", {"Retry-After": "9"})]
    assert drain(relay)[2] >= 9
    assert titles(api) == ["1", "2", "3"]


def test_a_row_over_quota_steps_aside_and_comes_again(database, store, relay, proxy, api):
    write(database, "Bulk")
    proxy.script.append((202, {"items": [{"error": problem(429, "backlog_full")}]}))
    relay.step()
    write(database, "Urgent")
    relay.step()
    store.postpone([1], until=0)
    drain(relay)
    assert sorted(titles(api)) == ["Bulk", "Urgent"]
    assert store.rejected(None) == []


def test_rejected_rows_hold_up_nothing_and_can_be_requeued(database, store, relay, api):
    write(database, "First", "x" * 2000, "x" * 5_000_000, "Broken")
    with committing(database) as connection:
        outbox.post(connection, id=1, author="bob")
        outbox.send(connection, to=ADA, title="Last")
        connection.execute("UPDATE tidings_outbox SET body = '{' WHERE id = 4")
    drain(relay)
    assert titles(api) == ["First", "Last"]
    reasons = [row.rejection for row in store.rejected(None)]
    for reason, expected in zip(reasons, ["`title`", "4 MB", "JSON", "nothing to send"], strict=True):
        assert expected in reason

    with committing(database) as connection:
        connection.execute("""UPDATE tidings_outbox SET body = '{"to": {"users": [1]}, "title": "Mended"}'""")
    assert store.requeue([2, 99]) == [2]
    drain(relay)
    assert titles(api)[-1] == "Mended"
    assert (store.discard([3]), store.requeue(None)) == ([3], [4, 5])


def test_a_row_that_is_not_utf8_is_rejected_alone(database, store, relay, api):
    if "://" in database:
        pytest.skip("PostgreSQL stores no such text")
    write(database, "Broken", "Fine")
    with committing(database) as connection:
        connection.execute("UPDATE tidings_outbox SET body = x'22ff22' WHERE id = 1")
    drain(relay)
    assert (titles(api), [row.id for row in store.rejected(None)]) == (["Fine"], [1])


def test_a_batch_too_large_for_a_proxy_is_split(database, relay, proxy, api):
    write(database, "1", "2", "3")
    proxy.script.append((413, b""))
    drain(relay)
    assert titles(api) == ["1", "2", "3"]


def test_a_wrong_key_or_app_stops_it_and_rejects_nothing(database, store, api):
    write(database, "Kept")
    for key, app, error in (("wrong", None, Unauthorized), (api.key, "no-such-app", NotFound)):
        with Tidings(api.url, key, app=app) as client, pytest.raises(error):
            drain(Relay(client, store, lambda *_: None))
    assert (store.count_waiting(), store.rejected(None)) == (1, [])


def test_a_row_that_commits_late_is_not_missed(database, relay, api):
    with committing(database) as slow:
        if "://" in database:
            outbox.send(slow, to=ADA, title="Slow")
        write(database, "Quick")
        drain(relay)
        if "://" not in database:
            # SQLite has one writer at a time, so the lower id has to be given.
            body = '{"to": {"users": [1]}, "title": "Slow"}'
            slow.execute(
                "INSERT INTO tidings_outbox (id, kind, idempotency_key, body) VALUES (0, 'send', 'k', ?)",
                [body],
            )
    drain(relay)
    assert titles(api) == ["Quick", "Slow"]


def test_a_lost_database_connection_is_made_again(postgres, api):
    database = postgres.new_database()
    with closing(OutboxStore(database, outbox)) as store, Tidings(api.url, api.key, app=api.app) as client:
        store.create_table()
        write(database, "After")
        with committing(database) as connection:
            connection.execute(
                """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
        assert len(drain(Relay(client, store, lambda *_: None))) == 1
    assert titles(api) == ["After"]


def test_killed_and_competing_relays_lose_and_double_nothing(database, store, api):
    expected = [str(number) for number in range(2500)]
    write(database, *expected)
    command = [sys.executable, "-m", "tidings", "relay", "--database", database, "--server", api.url]
    environment = {"TIDINGS_API_KEY": api.key, "TIDINGS_APP": api.app}
    started = []

    def start():
        started.append(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL))
        return started[-1]

    try:
        # While this holds the rows, the relay can forward them but not delete them: the worst moment to die.
        with closing(connect(database)) as holder:
            holder.execute("UPDATE tidings_outbox SET not_before = 0 WHERE id = 1")
            doomed = start()
            eventually(lambda: api.get("/v1/notifications", limit=1)["items"])
            doomed.kill()
            assert doomed.wait() == -signal.SIGKILL
            assert store.count_waiting() == len(expected)
        rivals = [start(), start(), start()]
        eventually(lambda: store.count_waiting() < len(expected) - 500)
        rivals.pop().kill()
        eventually(lambda: store.count_waiting() == 0)
        write(database, "While idle")
        eventually(lambda: store.count_waiting() == 0)
    finally:
        for process in started:
            process.kill()
            process.wait()
    assert titles(api) == [*expected, "While idle"]
