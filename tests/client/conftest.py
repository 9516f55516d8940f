"""Fixtures for the SDK's tests."""

import asyncio
import inspect
import time

import pytest
from go_between import GoBetween

from tidings import AsyncTidings, Tidings


class Awaited:
    """An AsyncTidings behind the face of a Tidings, so that one test covers both."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        async def collect(items):
            return [item async for item in items]

        def call(*args, **kwargs):
            result = getattr(self.client, "aclose" if name == "close" else name)(*args, **kwargs)
            return self.runner.run(collect(result) if inspect.isasyncgen(result) else result)

        return call


@pytest.fixture
def proxy(api):
    with GoBetween(api.url) as between:
        yield between


@pytest.fixture(params=["sync", "async"])
def sdk(request, api, proxy):
    """Each client in turn, by way of `proxy`."""
    with asyncio.Runner() as runner:
        if request.param == "sync":
            client = Tidings(proxy.url, api.key, app=api.app)
        else:
            client = Awaited(AsyncTidings(proxy.url, api.key, app=api.app), runner)
        yield client
        client.close()


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that either client asks to sleep, which then take no time."""
    asked, real_sleep = [], asyncio.sleep

    class Clock:
        monotonic, sleep = time.monotonic, asked.append

    async def sleep(seconds):
        if seconds:
            asked.append(seconds)
        await real_sleep(0)

    monkeypatch.setattr("tidings.client.clients.time", Clock)
    monkeypatch.setattr("asyncio.sleep", sleep)
    return asked
