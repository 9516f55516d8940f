"""Stands in for a built-in provider until its first use. Web Push's libraries alone take 10 MB."""

from collections.abc import Callable

from tidings.providers.contract import Message, Outcome, Provider, Send


class OnDemand(Provider):
    """A subclass repeats what the pipeline asks of every provider at the start."""

    def __init__(self, construct: Callable[[], Provider]) -> None:
        self._construct = construct
        self._built: Provider | None = None

    def concrete(self) -> Provider:
        if self._built is None:
            self._built = self._construct()
        return self._built

    def prepare(self, message: Message) -> Send:
        return self.concrete().prepare(message)

    def prepare_personal(self, message: Message) -> Send:
        return self.concrete().prepare_personal(message)

    def origin(self, address: str) -> str | None:
        return self.concrete().origin(address)

    async def check(self) -> Outcome | None:
        return await self.concrete().check()

    async def close(self) -> None:
        if self._built is not None:
            await self._built.close()


class WebPushOnDemand(OnDemand):
    channel = "push"
    platform = "webpush"
    default_concurrency = 1000


class ChatOnDemand(OnDemand):
    channel = "chat"
    platform = "chat"
    default_concurrency = 500
