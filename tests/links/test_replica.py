"""Which database answers. Two installs stand for a primary and a replica that lags."""

import asyncio

import pytest
from visiting import shorten

from harness import eventually
from tidings.links import replica, store

OLD, NEW = "https://old.example/", "https://new.example/"


@pytest.fixture
def new_database():
    """SQLite alone. The cluster's tests have a real standby."""
    return lambda: None


@pytest.fixture
def pair(embed):
    primary, copy = embed(), embed()
    shorten(copy, OLD, alias="both")
    shorten(primary, NEW, alias="both")
    shorten(primary, NEW, alias="fresh")
    reader = replica.Replica(copy.core.database, primary.core.database, primary.core.pubsub)

    def look_up(*keys):
        return {target.key: target.url for target in primary.run(reader.look_up(set(keys)))}

    return primary, copy, look_up


def test_the_primary_answers_for_what_has_changed_or_may_have(pair):
    primary, copy, look_up = pair
    assert look_up("both", "fresh", "unknown") == {"both": OLD, "fresh": NEW}
    primary.request("PATCH", "/v1/links/both", {"title": "Changed"})
    assert look_up("both") == {"both": NEW}

    shorten(copy, OLD, alias="deleted-unheard")
    assert look_up("deleted-unheard") == {"deleted-unheard": OLD}

    async def miss_news():
        for listener in primary.core.pubsub.on_gap:
            listener()

    primary.run(miss_news())
    assert look_up("deleted-unheard") == {}


@pytest.mark.parametrize("silent", ["primary", "replica"])
def test_a_silent_database_does_not_hold_up_the_other(pair, monkeypatch, silent):
    primary, copy, look_up = pair
    database = (primary if silent == "primary" else copy).core.database
    read, released, asked = database.read, asyncio.Event(), []

    async def hanging(function, *arguments):
        if function is store.look_up:
            asked.append(arguments)
            await released.wait()
        return await read(function, *arguments)

    async def release():
        released.set()

    monkeypatch.setattr(database, "read", hanging)
    for _ in range(2):
        if silent == "replica":
            assert look_up("both", "fresh") == {"both": NEW, "fresh": NEW}
        else:
            with pytest.raises(replica.PartlyFound) as partly:
                look_up("both", "fresh")
            assert [target.url for target in partly.value.found] == [OLD]
    assert len(asked) == 1
    primary.run(release())
    eventually(lambda: look_up("both") == {"both": OLD})
