"""Short links: redirects with every click counted, and creations."""

import http.client
import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from bench import audiences, linking, load
from bench.audiences import EVERYONE
from bench.checks import require, require_equal
from bench.figures import Baseline, Figure, compared
from bench.linking import Visits
from bench.measurements.entry import Measurement
from bench.peers import nginx_map, ntfy
from bench.processes import LOOPBACK
from bench.run import Run, note
from bench.server import Tidings, to_topic
from bench.storage import Store
from bench.workload import CLIENTS
from tidings.links.click_store import SHARD_SHIFT, SHARDS

_LINKS = 100_000
_MANY_LINKS = 10_000_000
_VISITS_A_SECOND = 500


def redirects(run: Run) -> Iterator[Figure]:
    """64 connections visit 100,000 links at random for 30 s, as a browser with a referrer, from a cold cache.
    The time includes adding the last clicks to their links' totals, which must equal the visits. nginx has
    the same links in a static map, and counts nothing."""
    with linking.stored(run, _LINKS) as store:
        visits, _ = _visit(run, store, _LINKS)
    rate = visits.answered / visits.seconds
    yield compared(f"Redirects over {_LINKS:,} links", rate, "/s", _nginx(run), 0.25, 0.4)
    yield Figure("Their p99", visits.p99_ms, "ms", floor=10)


def redirects_past_the_cache(run: Run) -> Iterator[Figure]:
    """The same over 10M links, so that nearly every visit reads the database and makes a row of clicks.
    Memory is the server's peak resident size. nginx's figure is the one for 100,000 links."""
    links = run.scaled(_MANY_LINKS, at_least=_LINKS)
    with linking.stored(run, links) as store:
        visits, memory = _visit(run, store, links)
    yield compared(
        f"Redirects over {links:,} links", visits.answered / visits.seconds, "/s", _nginx(run), 0.1, 0.2
    )
    yield Figure("Memory during them", memory, "MB", floor=400)


def creations(run: Run) -> Iterator[Figure]:
    """64 connections make links with generated aliases for 10 s, in a database that holds 100,000. Each is
    answered after its commit. ntfy publishes messages, as durably."""
    seconds = run.scaled(10, at_least=3)
    body = json.dumps({"url": linking.target("@")})
    requests = load.Requests("POST", "/v1/links", _LINKS, expect='"short_url":', body=body)
    with linking.stored(run, _LINKS) as store:
        with run.tidings_on(store) as tidings, run.timed(tidings, "link-creations"):
            result = load.saturate(tidings.api, requests, seconds=seconds, core=run.cores.load)
        result.require_stored(_number(store, "SELECT count(*) FROM links") - _LINKS)
    peer = ntfy.publishes(run, 1000, seconds) if run.with_peers else None
    yield compared("Durable link creations", result.rate, "/s", peer, 3.3, 6)


def redirects_during_a_campaign(run: Run) -> Iterator[Figure]:
    """For the whole of a campaign to 1M APNs devices, the same process is visited at random moments, 500 a
    second, over 100,000 links from a cold cache. Each visit is timed from the moment that it was due."""
    audience, chance, own = audiences.followers(run), random.Random(_LINKS), threading.local()
    with run.store(audience.store) as store:
        linking.add(store, 1, _LINKS)
        with run.tidings_on(store) as tidings:

            def visit(_: int) -> str:
                if not hasattr(own, "connection"):
                    own.connection = http.client.HTTPConnection(LOOPBACK, tidings.api.port)
                linking.visit(own.connection, chance.randint(1, _LINKS))
                return ""

            with run.timed(tidings, "redirects-campaign"):
                sent = tidings.send(to_topic(EVERYONE, "push", "all"))
                [probes] = load.stream_during(
                    lambda: run.receiver.last_arrival("all", audience.users), (visit, _VISITS_A_SECOND)
                )
            tidings.wait_until_all_done()
            tidings.require_counts([sent], push=audience.size)
            _settle(tidings)
        require_equal("Clicks", _clicks(store), len(probes))
    p99 = load.percentile_ms([probe.answered_at - probe.sent_at for probe in probes], 99)
    yield Figure("Redirect p99 during a campaign", p99, "ms", 25, 10)


def _visit(run: Run, store: Store, links: int) -> tuple[Visits, float]:
    with run.tidings_on(store) as tidings:
        sampled = linking.check_sample(tidings.api.port, links)
        with run.timed(tidings, f"redirects-{links}"):
            visits = linking.saturate(
                tidings.api.port, links, seconds=run.scaled(30, at_least=5), core=run.cores.load
            )
            settling = _settle(tidings)
        note(f"the last clicks took {settling:.2f} s")
        memory = tidings.process.peak_memory_mb()
    clicks = _clicks(store) - sampled
    # wrk stops with up to one request a client unanswered.
    require(0 <= clicks - visits.answered <= CLIENTS, f"{visits.answered:,} visits gave {clicks:,} clicks")
    return visits._replace(seconds=visits.seconds + settling), memory


def _settle(tidings: Tidings) -> float:
    """Reading a link brings its shard of the click log up to date. Returns the seconds that all took."""
    began = time.monotonic()
    for shard in range(SHARDS):
        tidings.api.get(f"/v1/links/{linking.alias((shard << SHARD_SHIFT) + 1)}")
    return time.monotonic() - began


def _clicks(store: Store) -> int:
    return _number(store, "SELECT sum(clicks) FROM link_clicks WHERE device > 0")


def _number(store: Store, query: str) -> int:
    with closing(store.connect()) as database:
        return int(database.execute(query).fetchall()[0][0])


def _nginx(run: Run) -> Baseline | None:
    return nginx_map.redirects(run, _LINKS, run.scaled(10, at_least=3)) if run.with_peers else None


MEASUREMENTS = {
    "redirects": Measurement(redirects, programs=("wrk",), peer="nginx"),
    "redirects-10m": Measurement(redirects_past_the_cache, programs=("wrk",), peer="nginx"),
    "link-creations": Measurement(creations, programs=("wrk",), peer="ntfy"),
    "redirects-campaign": Measurement(redirects_during_a_campaign),
}
