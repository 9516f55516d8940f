"""How providers and hooks are doing, over all the workers of a cluster. Each tells the others."""

import secrets
import time
from typing import NamedTuple

from tidings.live.pubsub import PubSub, Subject
from tidings.pipeline.dispatch.worker import Health, Worker

TELL_SECONDS = 2
_HOLDS_FOR = 3 * TELL_SECONDS

# When, and why.
Failure = tuple[int, str]


class _Bulletin(NamedTuple):
    process: int
    providers: list[tuple[int | None, str, Health]]
    hooks: dict[int, Failure]


_TOLD: Subject[_Bulletin] = Subject("vitals", _Bulletin)


class Vitals:
    def __init__(self, pubsub: PubSub, workers: list[Worker], hook_failures: dict[int, Failure]) -> None:
        self._pubsub = pubsub
        self._workers = workers
        self._hook_failures = hook_failures
        self._process = secrets.randbits(62)
        self._heard: dict[int, tuple[float, _Bulletin]] = {}
        pubsub.listen(_TOLD, self._hear)

    async def tell(self) -> None:
        self._pubsub.tell_others(_TOLD, self._own())

    def of_providers(self) -> dict[tuple[int | None, str], Health]:
        """By (app, name). One that no worker runs is missing."""
        found: dict[tuple[int | None, str], Health] = {}
        for bulletin in self._all():
            for app, name, health in bulletin.providers:
                found[app, name] = _added(found[app, name], health) if (app, name) in found else health
        return found

    def of_hook(self, hook: int) -> Failure | None:
        return max((bulletin.hooks[hook] for bulletin in self._all() if hook in bulletin.hooks), default=None)

    def _own(self) -> _Bulletin:
        providers = [(worker.app, worker.configured.name, worker.health()) for worker in self._workers]
        return _Bulletin(self._process, providers, self._hook_failures)

    def _all(self) -> list[_Bulletin]:
        now = time.monotonic()
        return [self._own(), *(bulletin for until, bulletin in self._heard.values() if until > now)]

    def _hear(self, bulletin: _Bulletin) -> None:
        now = time.monotonic()
        self._heard = {process: heard for process, heard in self._heard.items() if heard[0] > now}
        self._heard[bulletin.process] = now + _HOLDS_FOR, bulletin


def _added(one: Health, other: Health) -> Health:
    errors = sorted([*one.last_errors.items(), *other.last_errors.items()])
    return Health(
        down=one.down or other.down,
        throttled=one.throttled or other.throttled,
        window=one.window + other.window,
        in_flight=one.in_flight + other.in_flight,
        origins_down=max(one.origins_down, other.origins_down),
        last_errors=dict(errors),
    )
