"""On PostgreSQL, retention drops deliveries a span of time at once."""

import psycopg
import pytest

from embedded import in_seconds, names, with_hooks
from harness import eventually
from tidings import clock
from tidings.actions import retention
from tidings.deliveries import partitions

DAY = 86_400


@pytest.fixture
def api(embed):
    api = embed()
    if not api.database_url:
        pytest.skip("SQLite has no partitions")
    eventually(lambda: len(spans(api)) == 2)
    return api


def spans(api):
    return api.run(api.core.database.read(partitions.spans))


def clean_up(api):
    api.run(retention.clean_up(api.core, clock.now()))


def test_a_span_is_dropped_whole_and_what_was_sent_late_is_kept(api, hooks):
    with_hooks(api, hooks, names(5), topics=["news"])
    first = min(spans(api))
    early = api.deliver(topics=["news"], channels=["webhook"])["id"]
    late = api.send(users=["u1"], channels=["webhook"], send_at=in_seconds(20 * DAY), ttl=9 * DAY)
    later = api.send(users=["u2"], channels=["webhook"], send_at=in_seconds(50 * DAY), ttl=9 * DAY)
    api.pass_time(21 * DAY)
    api.finished(late)
    assert (api.count(f"deliveries_{first}"), api.count("deliveries_rest")) == (6, 0)

    api.pass_time(9.5 * DAY)
    clean_up(api)
    assert api.http.get(f"/v1/notifications/{early}").status_code == 404
    assert api.get("/v1/users/u3/deliveries")["items"] == []
    assert api.count(f"deliveries_{first}") == 6
    api.delete("/v1/users/u3")
    assert api.count(f"deliveries_{first}") == 5

    api.pass_time(8 * DAY)
    clean_up(api)
    assert first not in spans(api) and api.count("deliveries") == 1
    assert api.outcomes(late) == {"u1": ("dispatched", None)}

    api.pass_time(13 * DAY)
    api.finished(later)
    clean_up(api)
    assert api.outcomes(later) == {"u2": ("dispatched", None)}
    assert api.count("deliveries") == api.count("deliveries_rest") == 1


def test_a_span_that_is_made_late_takes_in_its_rows(api, hooks):
    with_hooks(api, hooks, names(3), topics=["news"])
    api.pass_time(20 * DAY)
    sent = api.deliver(topics=["news"], channels=["webhook"])["id"]
    assert api.count("deliveries_rest") == 3
    clean_up(api)
    assert (api.count("deliveries_rest"), len(api.outcomes(sent))) == (0, 3)


def test_a_long_reader_only_puts_a_new_span_off(api, monkeypatch):
    monkeypatch.setattr(retention, "_TRIES", 1)
    before = spans(api)
    api.pass_time(6.3 * DAY)
    with psycopg.connect(api.database_url) as backup:
        backup.execute("LOCK TABLE deliveries IN ACCESS SHARE MODE")
        clean_up(api)
        assert spans(api) == before
    clean_up(api)
    assert spans(api) > before
