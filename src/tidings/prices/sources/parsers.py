"""Keeps parsing from stalling the server: small answers in short slices of its loop, large ones elsewhere."""

import asyncio
import importlib
import logging
import os
import signal
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import deque
from contextlib import suppress
from types import ModuleType
from weakref import WeakValueDictionary

import msgspec

from tidings.prices.sources import parsing
from tidings.prices.sources.contract import Finding, failed, host_of
from tidings.prices.sources.parsing import Job

log = logging.getLogger(__name__)

_SMALL_BYTES = 8 * 1024
_SLICE_SECONDS = 0.002
_IDLE_SECONDS = 60
_NICENESS = 15

_decode = msgspec.msgpack.Decoder(Finding).decode


class Parsers:
    def __init__(self, processes: int) -> None:
        self._most = processes
        self._places = asyncio.Semaphore(processes)
        # By host, so that one with many heavy pages cannot fill the line for a place.
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._idle: list[tuple[Process, asyncio.TimerHandle]] = []
        self._processes: set[Process] = set()
        self._small: deque[tuple[Job, asyncio.Future[Finding]]] = deque()
        self._imports: dict[str, asyncio.Future[ModuleType]] = {}

    async def parse(self, job: Job) -> Finding:
        if len(job.body) > _SMALL_BYTES:
            share = self._shares.setdefault(host_of(job.url), asyncio.Semaphore(self._most))
            async with share, self._places:
                return await self._elsewhere(job)
        loop = asyncio.get_running_loop()
        # Its parser takes far longer than a slice to import.
        if job.parser not in self._imports:
            self._imports[job.parser] = loop.run_in_executor(None, importlib.import_module, job.parser)
        await asyncio.shield(self._imports[job.parser])
        if not self._small:
            loop.call_soon(self._parse_slice)
        done: asyncio.Future[Finding] = loop.create_future()
        self._small.append((job, done))
        return await done

    async def close(self) -> None:
        for _, timer in self._idle:
            timer.cancel()
        for process in self._processes:
            self._end(process)
        for process in self._processes:
            await process.wait()

    def _parse_slice(self) -> None:
        ends = time.monotonic() + _SLICE_SECONDS
        while self._small and time.monotonic() < ends:
            job, done = self._small.popleft()
            if not done.cancelled():
                try:
                    done.set_result(job.run())
                except Exception as error:  # noqa: BLE001 - it is handed to the caller.
                    done.set_exception(error)
        if self._small:
            asyncio.get_running_loop().call_soon(self._parse_slice)

    async def _elsewhere(self, job: Job) -> Finding:
        process = self._take_idle() or await self._start()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(parsing.framed(job))
            size = int.from_bytes(await process.stdout.readexactly(parsing.LENGTH_BYTES))
            finding = _decode(await process.stdout.readexactly(size))
        except asyncio.IncompleteReadError:
            code = await process.wait()
            if code == -signal.SIGPROF:
                return failed(f"The page is too intricate to read within {parsing.CPU_SECONDS} s.")
            log.warning("a page ended its parser", extra={"host": host_of(job.url), "code": code})
            return failed("The page could not be read.")
        timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire)
        self._idle.append((process, timer))
        return finding

    def _take_idle(self) -> Process | None:
        while self._idle:
            process, timer = self._idle.pop()
            timer.cancel()
            if process.returncode is None:
                return process
        return None

    async def _start(self) -> Process:
        # It reads strangers' pages, so it gets none of the server's secrets.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("TIDINGS_")}
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-P",
            "-m",
            parsing.__name__,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=variables,
        )
        # From here, since its imports alone would take the core from the server for a while.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
        self._processes = {process, *(other for other in self._processes if other.returncode is None)}
        return process

    def _retire(self) -> None:
        self._end(self._idle.pop(0)[0])

    @staticmethod
    def _end(process: Process) -> None:
        with suppress(ProcessLookupError):
            process.kill()
