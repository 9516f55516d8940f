"""Wiring and lifecycle: builds the parts, serves until a signal, and drains."""

import asyncio
import gc
import logging
import os
import resource
import secrets
import shlex
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvloop

from tidings import clock, settings, telemetry
from tidings.actions import identity, retention, shortening, streaming
from tidings.actions.inboxes import Inboxes
from tidings.api.asgi import Application
from tidings.api.call import Services
from tidings.api.listener import Listener
from tidings.api.routes import ROUTES
from tidings.apps import hooks
from tidings.apps import store as apps
from tidings.apps.keyring import Keyring
from tidings.audience.directory import Directory
from tidings.deliveries.ids import DeliveryIds
from tidings.deliveries.notifications import Library
from tidings.errors import CannotStart, Invalid, Unavailable
from tidings.links.tracking import Tracker
from tidings.live.pubsub import PubSub
from tidings.net.guard import Guard
from tidings.pipeline import duties, merge, receipts, rescue, timers
from tidings.pipeline.accept import Acceptor
from tidings.pipeline.core import Core
from tidings.pipeline.dispatch.fleet import Fleet
from tidings.pipeline.dispatch.worker import Worker
from tidings.pipeline.expander import Expander
from tidings.pipeline.routes import Routes
from tidings.prices import service as prices
from tidings.providers import registry
from tidings.providers import store as stored_providers
from tidings.queue import controls
from tidings.queue.bus import Bus
from tidings.queue.relay import SWEEP_SECONDS, Relay
from tidings.settings import Settings
from tidings.signing import Signer
from tidings.storage import engines, facts
from tidings.storage.database import Database
from tidings.storage.transaction import Tx
from tidings.templates.catalog import Catalog
from tidings.web import accounts, redirects, reference, unsubscribe

log = logging.getLogger("tidings.server")

_DOCUMENTED = [*ROUTES, *unsubscribe.routes, *accounts.routes]
ALL_ROUTES = [*_DOCUMENTED, *reference.routes_for(_DOCUMENTED)]
_PROBES = ("/healthz", "/readyz", "/metrics")


def main(flags: Mapping[str, object]) -> int:
    """Serves until SIGTERM or SIGINT, and returns the exit code."""
    try:
        chosen = settings.load(flags, os.environ)
        telemetry.configure_logging(chosen.log_level, chosen.log_format)
        _tune_process()
        uvloop.run(_serve(chosen))
    except (CannotStart, Unavailable) as error:
        print(f"tidings: {error.detail}", file=sys.stderr)
        return 1
    return 0


@asynccontextmanager
async def running(chosen: Settings) -> AsyncIterator[Services]:
    """Everything but the HTTP listener."""
    async with AsyncExitStack() as stack:
        folder = _data_folder(chosen)
        url = chosen.database_url
        database = Database(engines.Postgres(url) if url else engines.Sqlite(folder / "tidings.db"))
        stack.push_async_callback(database.close)
        database.open()

        signer = Signer(chosen.secret or _kept(folder / "secret", secrets.token_urlsafe(32)))
        providers = registry.build(chosen, signer)
        bus = Bus(controls.Controls(), chosen.queue.open_low_lanes)
        app_ids = await database.write(_prepare, chosen, signer, bus, {p.app for p in providers if p.app})
        pubsub = PubSub()
        library = Library(pubsub)
        core: Core = Core(
            settings=chosen,
            database=database,
            bus=bus,
            relay=Relay(database, bus),
            pubsub=pubsub,
            routes=Routes(),
            signer=signer,
            guard=Guard(chosen.network.allow, public=chosen.network.public),
            library=library,
            directory=Directory(
                signer,
                partial(merge.before_change, library),
                lambda tx, users: timers.reschedule(core, tx, users),
            ),
            templates=Catalog(database, pubsub),
            tracker=Tracker(chosen, signer),
            metrics=telemetry.Metrics(),
            ids=DeliveryIds(signer),
            hooks=await database.read(hooks.load),
        )
        stack.callback(core.relay.close)
        if taken_back := await database.write(rescue.take_back_leases, core):
            log.warning("resuming jobs that a crash interrupted", extra={"jobs": taken_back})

        fleet = Fleet(core, [(app_ids[p.app] if p.app else None, p) for p in providers])
        stack.push_async_callback(fleet.drain)
        await _start_stored_providers(core, fleet, {number: name for name, number in app_ids.items()})
        for task in _start_duties(core, fleet.workers):
            stack.callback(task.cancel)
        key = chosen.api_key or _kept(folder / "api-key", apps.new_secret())
        keyring = Keyring(database, key, app_ids)
        acceptor, inboxes = Acceptor(core), Inboxes(core)
        yield Services(
            core=core,
            keyring=keyring,
            acceptor=acceptor,
            inboxes=inboxes,
            fleet=fleet,
            identity=await stack.enter_async_context(identity.running(core, acceptor)),
            streams=await stack.enter_async_context(streaming.running(core, inboxes)),
            shortener=await stack.enter_async_context(shortening.running(core)),
            prices=await stack.enter_async_context(prices.running(core, acceptor)),
            apply_receipts=partial(receipts.apply, core),
        )


def application(services: Services) -> Any:
    """The ASGI application, with what this process's roles serve."""
    chosen = services.core.settings
    served = ALL_ROUTES if chosen.has_role("api") else [r for r in ALL_ROUTES if r.path in _PROBES]
    api = Application(services, served)
    return redirects.in_front_of(api, services, ALL_ROUTES) if chosen.has_role("redirect") else api


async def _start_stored_providers(core: Core, fleet: Fleet, app_names: dict[int, str]) -> None:
    """One that no longer passes, such as after a change to `[network] allow`, must not stop other apps."""
    for app, name, section in await core.database.read(stored_providers.load, core.signer):
        try:
            if core.routes.named(app, name):
                raise Invalid("The settings file now has a provider of that name.")
            fleet.start(
                app, registry.configure(name, section, core.settings, core.signer, app=app_names[app])
            )
        except Invalid as error:
            details = {"app": app_names[app], "provider": name, "cause": error.detail}
            log.error("a provider that was set through the API is not started", extra=details)


def _prepare(tx: Tx, chosen: Settings, signer: Signer, bus: Bus, provider_apps: set[str]) -> dict[str, int]:
    if facts.settle(tx, "secret", signer.proof) != signer.proof:
        raise CannotStart(
            "This database was made with another secret, on which its opt-outs and unsubscribe links depend. "
            "Set TIDINGS_SECRET to that one, or bring back the file `secret` in the data folder."
        )
    for name in sorted(provider_apps):
        apps.save_app(tx, name, None)
    known = apps.list_apps(tx)
    if chosen.paused:
        controls.add_brakes(tx, [controls.Brake(app.id) for app in known])
    tx.after_commit(bus.set_brakes, controls.load_brakes(tx))
    tx.after_commit(bus.set_task_weights, controls.load_task_weights(tx))
    tx.after_commit(bus.controls.app_weights.update, {app.id: app.weight for app in known})
    return {app.name: app.id for app in known}


def _start_duties(core: Core, workers: list[Worker]) -> list[asyncio.Task[None]]:
    expander = Expander(core)
    interrupted = asyncio.Event()
    core.on_interrupt.append(lambda _: interrupted.set())
    credit = partial(duties.credit_patient_jobs, core, workers, duties.CREDIT_SECONDS * clock.SECOND)
    loops = [
        duties.repeat(core.relay.sweep, SWEEP_SECONDS),
        duties.repeat(expander.step, 0),
        duties.repeat(partial(duties.end_overdue_jobs, core), 0.25, sooner=interrupted),
        duties.repeat(credit, duties.CREDIT_SECONDS),
        duties.repeat(partial(duties.merge_inbox_buckets, core, lambda: expander.busy), 1),
        duties.repeat(
            lambda: retention.clean_up(core, clock.now()), retention.interval(core.settings.retention)
        ),
    ]
    return [asyncio.create_task(loop) for loop in loops]


async def _serve(chosen: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    key_file = Path(chosen.data) / "api-key"
    key_is_new = not key_file.exists()

    async with running(chosen) as services:
        listening = _listen(chosen)
        listener = Listener(application(services))
        serving = asyncio.create_task(listener.serve([listening]))
        serving.add_done_callback(lambda _: stop.set())
        _announce(chosen, services, listening, key_file, show_key=key_is_new or sys.stdout.isatty())
        # What is alive now stays, and need not be looked at by every full collection.
        gc.collect()
        gc.freeze()

        await stop.wait()
        log.info("stopping")
        services.draining = listener.should_exit = True
        services.streams.close()
        await serving
    log.info("stopped")


def _listen(chosen: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in chosen.host else socket.AF_INET
    try:
        return socket.create_server((chosen.host, chosen.port), family=family, backlog=4096)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CannotStart(f"Cannot listen on `host` {chosen.host}, `port` {chosen.port}: {cause}.") from None


def _announce(
    chosen: Settings, services: Services, listening: socket.socket, key_file: Path, *, show_key: bool
) -> None:
    host, port = listening.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with suppress(OSError):
        key_file.with_name("url").write_text(url)
    if chosen.api_key:
        where, key = "from TIDINGS_API_KEY", "$TIDINGS_API_KEY"
    elif show_key:
        key = key_file.read_text().strip()
        where = f"{key} (kept in {key_file})"
    else:
        where, key = f"in {key_file}", f"$(cat {shlex.quote(str(key_file))})"
    paused = (
        "\n  Sending is paused. `tidings queues resume` starts it."
        if services.core.bus.controls.brakes
        else ""
    )
    print(
        f"Tidings is serving on {url}\n"
        f"  Database:     {services.core.database.engine.description}\n"
        f"  Operator key: {where}\n"
        f"  API:          {url}/docs{paused}\n\n"
        "Try it:\n"
        f'  curl {url}/v1/notifications -H "Authorization: Bearer {key}" \\\n'
        """    -d '{"to": {"users": ["ada"]}, "title": "Hello"}'\n"""
        f'  curl {url}/v1/users/ada/inbox -H "Authorization: Bearer {key}"\n',
        flush=True,
    )
    log.info("serving", extra={"url": url})


def _data_folder(chosen: Settings) -> Path:
    folder = Path(chosen.data)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CannotStart(f"Cannot use {folder} as the `data` folder: {error.strerror}.") from None
    return folder


def _kept(path: Path, fresh: str) -> str:
    """The secret in this file, which is made with `fresh` on the first start."""
    try:
        if not path.exists():
            # Whole or not at all, whenever a crash comes.
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                file.write(fresh + "\n")
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        kept = path.read_text().strip()
    except (OSError, ValueError) as error:
        raise CannotStart(f"Cannot keep {path}: {error}.") from None
    if len(kept) < 16:
        raise CannotStart(f"{path} must hold 16 characters or more.")
    return kept


def _tune_process() -> None:
    # Webhooks alone may keep thousands of sockets, and the usual soft limit is 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else min(hard, 65_536)), hard)
        )
    # Batches make many short-lived objects and few cycles.
    gc.set_threshold(50_000, 20, 100)
    # The database's threads ask for the GIL after every statement.
    sys.setswitchinterval(0.001)


if __name__ == "__main__":
    sys.exit(main({}))
