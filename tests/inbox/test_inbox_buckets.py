"""Moving and sweeping rows never changes what a user reads."""

import pytest

from embedded import names
from tidings import clock
from tidings.inbox import buckets, store
from tidings.local.backups import aftermath
from tidings.pipeline import duties

USERS = names(4)


@pytest.fixture
def still(embed, monkeypatch):
    """A server with tiny buckets that merges none by itself."""

    async def leave_them(*_):
        pass

    monkeypatch.setattr(buckets, "BUCKET_ROWS", 4)
    monkeypatch.setattr(duties, "merge_inbox_buckets", leave_them)
    return embed()


def shown(api):
    return {user: [(item["id"], item["read"]) for item in api.inbox(user)] for user in USERS}


@pytest.mark.parametrize(("sends", "rows"), [(10, 8), (75, 130)], ids=["eight", "fallen-behind"])
def test_reads_and_marks_hold_at_every_step_of_a_merge(still, sends, rows):
    sent = [still.send(users=USERS) for _ in range(sends)]
    expected = {user: dict.fromkeys(reversed(sent), False) for user in USERS}
    steps = 0
    while still.write(buckets.merge_step, rows):
        user, steps = USERS[steps % 4], steps + 1
        still.post(f"/v1/users/{user}/inbox/{sent[steps % sends]}/read")
        expected[user][sent[steps % sends]] = True
        assert shown(still) == {user: list(items.items()) for user, items in expected.items()}
    assert steps > 2
    assert still.write(buckets.unmerged) == 0
    assert still.count("inbox_buckets") <= 3
    assert still.count("inbox") == 4 * sends


def test_a_sweep_deletes_only_what_the_floor_already_hides(still):
    for _ in range(6):
        still.send(users=USERS)
    still.pass_time(10)
    cutoff = clock.now()
    kept = [(still.send(users=USERS), False) for _ in range(4)][::-1]
    while still.write(buckets.merge_step, 100):
        pass
    still.write(store.raise_floor, cutoff, 100)

    floor, due = still.write(buckets.below_floor)
    for bucket in due:
        place = buckets.START
        while place is not None:
            assert shown(still) == dict.fromkeys(USERS, kept)
            place = still.write(buckets.sweep_step, bucket, floor, place, 7)
    assert shown(still) == dict.fromkeys(USERS, kept)
    assert (still.count("inbox"), still.write(buckets.below_floor)) == (16, (floor, []))


def test_a_bucket_is_not_read_through_for_the_sake_of_one_old_item(still):
    still.send(users=["u0"])
    still.pass_time(10)
    cutoff = clock.now()
    still.post("/v1/notifications/batch", {"items": [{"to": {"users": ["u0"]}, "title": "Hi"}] * 100})
    still.write(store.raise_floor, cutoff, 100)
    assert still.write(buckets.below_floor)[1] == []
    assert still.get("/v1/users/u0/inbox")["unread"] == 100


def test_the_leap_of_positions_at_a_restore_does_not_put_a_sweep_off(still):
    still.send(users=USERS)
    still.pass_time(10)
    cutoff = clock.now()
    still.send(users=USERS)
    still.write(aftermath.begin_anew, "earlier", cutoff, cutoff + clock.DAY)
    still.write(store.raise_floor, cutoff, 100)
    assert still.write(buckets.below_floor)[1] == [0]
