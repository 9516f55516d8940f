import gzip

import pytest

from tidings.net.getter import DROPPED, HELD_BACK, Cut, Get, Getter
from tidings.net.guard import Guard
from tidings.net.handle import Fault
from tidings.simulator import Answer, Content, ShopSimulator


class Watcher:
    def __init__(self, allows=True):
        self.allows, self.events = allows, []

    def may_send(self):
        self.events.append("sending")
        return self.allows

    def heard(self):
        self.events.append("heard")


@pytest.fixture
async def shop():
    async with ShopSimulator() as shop:
        yield shop


@pytest.fixture
async def getter():
    getters = []

    def getter(allow=("127.0.0.1/32",), **options):
        guard = Guard(list(allow), public=False)
        getters.append(Getter(guard=guard, user_agent="Test", timeout=30, connections=10, **options))
        return getters[-1]

    yield getter
    for each in getters:
        each.close()


async def test_the_guard_judges_the_address_as_the_socket_opens(shop, getter):
    failure = await getter(allow=()).get(Get(f"http://localhost:{shop.port}/", (), 100), Watcher())
    assert (failure.fault, shop.connections) == (Fault.REFUSED, 0)


async def test_a_page_comes_over_tls_from_a_trusted_root(certificates, getter):
    async with ShopSimulator(certificates) as shop:
        request, watcher = Get(shop.sell("/a", "5.00"), (), 10_000), Watcher()
        response = await getter(extra_roots=certificates.ca_file.read_text()).get(request, watcher)
        assert (response.body, watcher.events) == (shop.items["/a"].page(), ["sending", "heard"])
        assert "not trusted" in (await getter().get(request, Watcher())).reason


async def test_a_request_can_be_held_back_once_connected(shop, getter):
    assert await getter().get(Get(shop.url("/a"), (), 100), Watcher(allows=False)) is HELD_BACK
    assert shop.attempts == []


async def test_a_request_is_not_sent_again_when_its_connection_drops(shop, getter):
    client, request = getter(), Get(shop.sell("/a", "5.00"), (), 10_000)
    await client.get(request, Watcher())
    shop.script("/a", Answer(drop=True))
    assert await client.get(request, Watcher()) is DROPPED
    assert len(shop.attempts) == 2


async def test_the_limit_is_on_the_decompressed_body_and_its_memory_is_given_back(shop, getter):
    client = getter()
    shop.pages["/a"] = Content(headers={"content-encoding": "gzip"}, body=gzip.compress(b" " * 100_000))
    assert (await client.get(Get(shop.url("/a"), (), 99_999), Watcher())).cut is Cut.TOO_LARGE
    assert (await client.get(Get(shop.url("/a"), (), 100_000), Watcher())).cut is None
    assert client.held_bytes == 0
