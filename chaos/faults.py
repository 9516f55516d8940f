"""What goes wrong. Each fault mends itself, and the next may begin before it has."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from chaos.evidence import Fault
from chaos.nodes import Node
from chaos.receiver import Receiver
from postgres import Postgres
from valkey_server import ValkeyServer

# In the order of a short run, which has only the first few. A longer one shuffles and repeats them.
_DECK = [
    "kill_worker",
    "flush_valkey",
    "stall_past_lease",
    "crash_postgres",
    "lose_database_answers",
    "kill_valkey",
    "kill",
    "cut_database",
    "stall",
    "rolling_restart",
    "restart_postgres",
    "cut_valkey",
    "freeze_mid_statement",
    "close_valkey_link",
    "close_database_link",
    "kill_worker",
    "kill",
    "lose_database_answers",
    "cut_database",
    "flush_valkey",
    "kill_worker",
    "lose_database_answers",
    "kill_valkey",
    "kill",
    "stall",
]


def plan(random: Random, count: int) -> list[str]:
    names = (_DECK * count)[:count]
    return random.sample(names, count) if count > len(_DECK) else names


class Faults:
    def __init__(
        self, nodes: list[Node], postgres: Postgres, valkey: ValkeyServer, receiver: Receiver, lease: float
    ) -> None:
        self._receiver = receiver
        self.record: list[Fault] = []
        self._nodes, self._postgres, self._valkey, self._lease = nodes, postgres, valkey, lease
        self._postgres_taken, self._valkey_taken = asyncio.Lock(), asyncio.Lock()

    async def strike(self, name: str, random: Random) -> None:
        self.record.append(fault := Fault(name, time.monotonic()))
        await getattr(self, name)(fault, random)
        fault.ended = time.monotonic()

    async def kill(self, fault: Fault, random: Random, sending: bool = False) -> None:
        async with self._victim(fault, random, sending) as node:
            await node.restart(SIGKILL)

    async def kill_worker(self, fault: Fault, random: Random) -> None:
        await self.kill(fault, random, sending=True)

    async def stall(self, fault: Fault, random: Random, seconds: float = 0, sending: bool = False) -> None:
        async with self._victim(fault, random, sending) as node:
            node.send_signal(SIGSTOP)
            await asyncio.sleep(seconds or random.uniform(0.2, 3))
            node.send_signal(SIGCONT)

    async def stall_past_lease(self, fault: Fault, random: Random) -> None:
        await self.stall(fault, random, self._lease + 1, sending=True)

    async def rolling_restart(self, _: Fault, random: Random) -> None:
        for node in random.sample(self._nodes, len(self._nodes)):
            async with self._holding([node]):
                await node.restart(SIGTERM)

    async def restart_postgres(self, fault: Fault, random: Random, crash: bool = False) -> None:
        async with self._postgres_taken:
            fault.victims += [node.pid for node in self._nodes]
            await asyncio.to_thread(self._postgres.stop, crash)
            await asyncio.sleep(random.uniform(0, 1))
            await asyncio.to_thread(self._postgres.start)

    async def crash_postgres(self, fault: Fault, random: Random) -> None:
        await self.restart_postgres(fault, random, crash=True)

    async def cut_database(self, fault: Fault, random: Random) -> None:
        async with self._victim(fault, random) as node:
            await node.database_link.cut()

    async def lose_database_answers(self, fault: Fault, random: Random) -> None:
        async with self._victim(fault, random) as node:
            for _ in range(5):
                await node.database_link.lose_answers()
                await asyncio.sleep(0.05)
                await node.database_link.cut()
                await asyncio.sleep(random.uniform(0.05, 0.7))

    async def freeze_mid_statement(self, fault: Fault, random: Random) -> None:
        async with self._victim(fault, random) as node:
            # A piece of a batch of rows, which PostgreSQL gets after it has parsed the statement.
            node.database_link.freeze_at = b"],["
            await asyncio.sleep(8)
            await node.database_link.thaw()

    async def close_database_link(self, fault: Fault, random: Random) -> None:
        async with self._victim(fault, random) as node:
            await node.database_link.stop()
            await asyncio.sleep(random.uniform(1, 4))
            await node.database_link.start()

    async def kill_valkey(self, _: Fault, random: Random) -> None:
        async with self._valkey_taken:
            await asyncio.to_thread(self._valkey.kill)
            await asyncio.sleep(random.uniform(0.2, 3))
            await asyncio.to_thread(self._valkey.start)

    async def flush_valkey(self, *_: object) -> None:
        async with self._valkey_taken:
            await asyncio.to_thread(self._valkey.client.flushall)

    async def cut_valkey(self, *_: object) -> None:
        for node in self._nodes:
            await node.valkey_link.cut()

    async def close_valkey_link(self, _: Fault, random: Random) -> None:
        async with self._holding(random.sample(self._nodes, len(self._nodes))) as node:
            await node.valkey_link.stop()
            await asyncio.sleep(random.uniform(1, 4))
            await node.valkey_link.start()

    @asynccontextmanager
    async def _victim(self, fault: Fault, random: Random, sending: bool = False) -> AsyncIterator[Node]:
        """With `sending`, a worker in the middle of a request, unless none is made for a while."""
        choices = random.sample(self._nodes, len(self._nodes))
        if sending:
            sender = await self._receiver.catch(lambda pid: any(n.pid == pid and n.free for n in choices), 3)
            choices.sort(key=lambda node: (node.pid != sender, "worker" not in node.roles))
        async with self._holding(choices) as node:
            fault.began = time.monotonic()
            fault.victims.append(node.pid)
            yield node

    @asynccontextmanager
    async def _holding(self, choices: list[Node]) -> AsyncIterator[Node]:
        """The first of these that is free."""
        while not (free := [node for node in choices if node.free]):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        free[0].taken = True
        try:
            yield free[0]
        finally:
            free[0].taken = False
