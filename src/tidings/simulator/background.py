"""Runs simulators for synchronous code."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager
from typing import Any

from tidings.simulator.base import Simulator

Run = Callable[[Coroutine[Any, Any, None]], None]


@contextmanager
def running(*simulators: Simulator[Any]) -> Iterator[Run]:
    """Serves on a background thread. Yields a function that runs a coroutine there: `run(apns.stop())`."""
    started: Future[asyncio.AbstractEventLoop] = Future()
    finished = asyncio.Event()

    async def serve() -> None:
        async with AsyncExitStack() as stack:
            try:
                for simulator in simulators:
                    await stack.enter_async_context(simulator)
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread.
                started.set_exception(error)
                return
            started.set_result(asyncio.get_running_loop())
            await finished.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="simulators", daemon=True)
    thread.start()
    loop = started.result()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(finished.set)
        thread.join()
