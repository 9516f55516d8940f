from datetime import UTC, datetime, timedelta

import pytest
from selectolax.lexbor import LexborHTMLParser

from embedded import names, with_hooks
from harness import eventually
from operators import Operator, text_of
from tidings import telemetry
from tidings.actions import charting
from tidings.deliveries import activity
from tidings.web.console import charts


def history(server, width, app=1):
    server.run(charting.sample(server.core))
    return server.run(server.core.database.read(charting.history, app, width))


def test_the_charts_count_one_apps_sends_at_every_width(embed, hooks):
    server = embed(retry={"base_delay": 0.02, "max_retries": 1})
    server.post("/v1/apps", {"name": "other"})
    with_hooks(server, hooks, names(5))
    hooks.fail("/u0")
    hooks.gone("/u1")
    server.deliver(users=names(5), channels=["webhook"])
    eventually(lambda: history(server, telemetry.SLOT).whole.dispatched == 4)
    for width in activity.SLOTS:
        whole = history(server, width).whole
        assert (whole.accepted, whole.dispatched, whole.temporary_failures, whole.permanent_failures) == (
            1,
            4,
            1,
            1,
        )
        assert 0 < whole.median <= whole.p95
        assert history(server, width, app=2).whole == charting.Figures(0, 0, 0, 0, 0, None, None, 0)
    assert "4 to providers and inboxes" in text_of(Operator(server).get("/console", span="7 days"))


def test_inbox_items_are_charted_whether_written_or_merged_on_reading(embed):
    server = embed(fanout={"merge_on_read_above": 5})
    server.subscribe("news", names(8))
    server.deliver(users=names(3), channels=["inbox"])
    assert server.deliver(topics=["news"], channels=["inbox"])["merged"]
    assert server.deliver(topics=["news"], users=["ada"], channels=["inbox"])["merged"]
    eventually(lambda: history(server, max(activity.SLOTS)).whole.inbox_items == 3 + 8 + 9, 5)


def test_a_backlog_is_charted_at_its_peak_and_old_figures_are_dropped(embed, hooks):
    server = embed()
    with_hooks(server, hooks, names(3))
    server.post("/v1/queues/pause")
    sent = server.send(users=names(3), channels=["webhook"])
    assert [history(server, telemetry.SLOT).whole.backlog for _ in range(2)] == [3, 3]
    server.post(f"/v1/notifications/{sent}/cancel")
    server.finished(sent)
    later = history(server, max(activity.SLOTS))
    assert (later.whole.backlog, max(slot.backlog for slot in later.slots)) == (0, 3)

    server.post("/v1/queues/resume")
    server.pass_time(8 * 86_400)
    server.send(users=["ada"], channels=["webhook"])
    server.run(charting.sample(server.core))
    assert eventually(lambda: server.count("activity") == len(activity.SLOTS))


def test_an_idle_server_writes_no_figures(embed):
    server = embed()
    server.run(charting.sample(server.core))
    assert server.count("activity") == 0


@pytest.mark.parametrize(
    ("counts", "share", "seconds"),
    [({}, 0.5, None), ({"within 0.1": 10}, 0.5, 0.075), ({"within 0.005": 9, "within any": 1}, 0.95, 3600)],
)
def test_a_quantile_is_read_from_the_buckets(counts, share, seconds):
    assert telemetry.latency_quantile(counts, share) == pytest.approx(seconds)


@pytest.mark.parametrize("kind", ["lines", "steps", "bars"])
@pytest.mark.parametrize(
    ("values", "from_zero", "marks"),
    [
        ([0, 0], True, "2 1 0"),
        ([None], True, "2 1 0"),
        ([3, None, 2700], True, "3k 1.5k 0"),
        ([19.99, 23.5], False, "24 21 18"),
    ],
)
def test_a_charts_scale_is_round_and_covers_its_values(kind, values, from_zero, marks):
    times = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in range(len(values))]
    chart = LexborHTMLParser(charts.over_time("<i>", times, {"<i>": values}, kind=kind, from_zero=from_zero))
    assert " ".join(mark.text() for mark in chart.css(".y span")) == marks
    assert chart.css("i") == []
