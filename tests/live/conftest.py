import asyncio
import socket
from contextlib import ExitStack

import pytest
from stream_clients import Events, Socket

from embedded import embed  # noqa: F401
from harness import eventually
from tidings import server
from tidings.api.listener import Listener


@pytest.fixture
def serve(embed):  # noqa: F811
    """Starts a server in the test's process that also listens on a port, as streams need."""
    with ExitStack() as stack:

        def serve(**settings):
            api = embed(**settings)
            listening = socket.create_server(("127.0.0.1", 0))
            api.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
            listener = Listener(server.application(api.services))

            async def start():
                return asyncio.create_task(listener.serve([listening]))

            async def stop(serving):
                listener.should_exit = True
                api.services.streams.close()
                await serving

            serving = api.run(start())
            stack.callback(lambda: api.run(stop(serving)))
            eventually(lambda: listener.started)
            return api

        yield serve


@pytest.fixture(params=[Events, Socket], ids=["events", "socket"])
def kind(request):
    return request.param


@pytest.fixture
def follow():
    """Opens a user's stream, by default with a new token, and closes it when the test ends."""
    with ExitStack() as stack:

        def follow(api, user, kind=Events, *, token=None, **options):
            token = token or api.post(f"/v1/users/{user}/tokens")["token"]
            return stack.enter_context(kind(api.url, token, **options))

        yield follow
