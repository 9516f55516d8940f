"""One post to millions of followers."""

from collections.abc import Iterator

from bench import audiences
from bench.audiences import EVERYONE, STAR
from bench.checks import require_equal
from bench.cloning import clone_only_user
from bench.figures import Figure
from bench.run import Run


def huge_posts(run: Run) -> Iterator[Figure]:
    """One post to 2M followers and one to 20M, timed until done, with the server's peak resident size and the
    growth of its database. Each follower has an APNs device, or with `--with-devices` that share of them,
    spread evenly. The followers are loaded by SQL."""
    for full_size in (2_000_000, 20_000_000):
        yield from _huge_post(run, run.scaled(full_size, at_least=1000))


def _huge_post(run: Run, followers: int) -> Iterator[Figure]:
    first_follower = {"topics": [EVERYONE], "devices": [audiences.phone(0)]}
    with run.store() as store:
        with run.tidings_on(store) as tidings:
            audiences.import_users(tidings, 1, lambda user: first_follower)
        reachable = clone_only_user(store, followers - 1, run.with_devices)
        audience_bytes = store.used_bytes()
        with run.tidings_on(store) as tidings:
            with run.timed(tidings, f"huge-{followers}") as timing:
                sent = tidings.post(STAR, "all")
                run.receiver.last_arrival("all", reachable)
                tidings.wait_until_done(sent)
            memory = tidings.process.peak_memory_mb()
            tidings.require_counts([sent], push=len(reachable))
            unread = tidings.unread(range(followers - 1, -1, -(followers // 100)))
            require_equal("Items in sampled inboxes", set(unread), {1})
        growth = store.used_bytes() - audience_bytes
    work = f"One post to {followers:,} followers"
    if len(reachable) < followers:
        work += f", {len(reachable):,} with a device"
    yield Figure(f"{work}: time", timing.seconds, "s")
    yield Figure(f"{work}: peak memory", memory, "MB")
    yield Figure(f"{work}: disk for the post", growth / 1e6, "MB")
    yield Figure(f"{work}: disk for the followers", audience_bytes / 1e6, "MB")
