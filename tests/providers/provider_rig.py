"""Joins a provider to its simulator."""

import asyncio

import msgspec

from tidings.providers.contract import Message, Recipient
from tidings.settings import Network, Settings

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def message(**fields):
    defaults = {"id": 42, "created_at": 1_800_000_000, "expires_at": 1_900_000_000}
    return Message(**defaults | {"title": "We are live", "body": "Come and see."} | fields)


class Rig:
    def __init__(self, simulator, provider_class, section_class, credentials, address_of):
        self.simulator = simulator
        self.address = address_of  # A recipient's number to the address that the simulator knows.
        self._classes = provider_class, section_class
        self._credentials = credentials
        self._providers = []
        self.configure()

    def configure(self, *, timeout=30, allow=("127.0.0.1/32",), trusting=True, **keys):
        provider_class, section_class = self._classes
        network = Network(allow=list(allow), ca_file=str(self._credentials.ca_file) if trusting else None)
        section = msgspec.convert(self.simulator.section | keys, section_class)
        self.provider = provider_class(section, Settings(network=network), timeout=timeout)
        self._providers.append(self.provider)

    def recipient(self, number=0, **fields):
        address = self.address(number)
        if self.provider.channel == "webhook":
            self.simulator.secrets[address] = SECRET
            address = self.simulator.url(address)
        defaults = {"delivery": f"d_42_{number}", "user": f"user{number}", "secret": SECRET}
        return Recipient(**defaults | {"address": address} | fields)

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
