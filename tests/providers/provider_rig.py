"""Joins a provider to its simulator.

Each `test_TYPE_provider.py` has a `CASE`. `make_rig("TYPE")` and the contract suite find it there.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import msgspec

from tidings.net.guard import Guard
from tidings.providers.contract import Message, Recipient
from tidings.providers.environment import Environment

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
LOOPBACK = ("127.0.0.1/32",)


@dataclass
class Case:
    simulator: Callable  # Called with the credentials.
    provider: type
    section: type
    # A recipient's number to the address that the simulator's scripts know.
    address: Callable
    # The simulator and that address to the fields of the `Recipient`.
    recipient: Callable = lambda _simulator, address: {"address": address}


def kinds():
    return sorted(path.stem.split("_")[1] for path in Path(__file__).parent.glob("test_*_provider.py"))


def case_of(kind):
    return import_module(f"test_{kind}_provider").CASE


def environment(credentials=None, *, allow=LOOPBACK, **fields):
    """As for the operator's own section. It trusts the simulators if it is given their credentials."""
    defaults = {
        "name": "main",
        "app": "default",
        "public_url": "https://tidings.example",
        "guard": Guard(list(allow)),
        "endpoint_guard": None,
        "extra_roots": credentials.ca_file.read_text() if credentials else "",
        "read_file": lambda name: Path(name).read_text(),
        "derive_key": lambda purpose: sha256(purpose.encode()).digest(),
        "timeout": 30,
    }
    return Environment(**defaults | fields)


def message(**fields):
    defaults = {"id": 42, "created_at": 1_800_000_000, "expires_at": 1_900_000_000}
    return Message(**defaults | {"title": "We are live", "body": "Come and see."} | fields)


class Rig:
    def __init__(self, case, simulator, credentials):
        self.case = case
        self.simulator = simulator
        self.address = case.address
        self._credentials = credentials
        self._providers = []
        self.configure()

    def configure(self, *, timeout=30, allow=LOOPBACK, trusting=True, install=None, **keys):
        """`keys` change the section, and `install` the fields of the environment."""
        make = partial(environment, self._credentials if trusting else None, allow=allow, timeout=timeout)
        self.environment = make(**install or {})
        section = msgspec.convert(self.simulator.section | keys, self.case.section)
        self.provider = self.case.provider(section, self.environment)
        self._providers.append(self.provider)

    def recipient(self, number=0, **fields):
        defaults = {"delivery": f"d_42_{number}", "user": f"user{number}"}
        return Recipient(**defaults | self.case.recipient(self.simulator, self.address(number)) | fields)

    def start(self, recipient=None, **content):
        outcome = asyncio.get_running_loop().create_future()
        self.provider.prepare(message(**content))(recipient or self.recipient(), outcome.set_result)
        assert not outcome.done(), "`done` must come from a later turn of the loop"
        return outcome

    async def send(self, recipient=None, **content):
        return await asyncio.wait_for(self.start(recipient, **content), 60)

    async def send_many(self, count):
        return await asyncio.gather(*(self.send(self.recipient(number)) for number in range(count)))

    async def answered(self, answer, times=1):
        self.simulator.script(self.address(0), answer, times)
        return await self.send()

    async def arrival(self, recipient=None, **content):
        outcome = await self.send(recipient, **content)
        assert (outcome.reason, self.simulator.violations) == ("", [])
        return self.simulator.received[-1]

    async def close(self):
        while self._providers:
            await self._providers.pop().close()
