import pytest
from recipient_world import World

from embedded import embed  # noqa: F401


@pytest.fixture
def world(embed, outside):  # noqa: F811
    """Starts a server with push and mail, at noon UTC on a Wednesday. Nothing may wait at the test's end."""
    worlds = []

    def world(**settings):
        worlds.append(World(embed(**outside.settings | settings), outside))
        return worlds[-1]

    yield world
    for each in worlds:
        assert (each.count("waiting"), each.count("backlogs", "pending <> 0")) == (0, 0)
    assert outside.apns.violations == outside.smtp.violations == []
