from msgspec import Struct

from tidings.actions import steering
from tidings.api.call import Call
from tidings.api.routing import Access, Content, Routes
from tidings.apps import store as apps
from tidings.errors import Unavailable
from tidings.storage.transaction import Tx
from tidings.telemetry import LaneGauge

routes = Routes("System")


class Health(Struct):
    status: str = "ok"


@routes.add("GET /healthz", access=Access.OPEN)
async def health(call: Call) -> Health:
    """Whether the process is alive."""
    return Health()


@routes.add("GET /readyz", access=Access.OPEN)
async def readiness(call: Call) -> Health:
    """Whether sends can be taken: 503 while the database fails, and while the server stops."""
    if call.services.draining:
        raise Unavailable("The server is stopping.")
    await call.core.database.check()
    return Health()


@routes.add("GET /metrics", access=Access.OPERATOR)
async def metrics(call: Call) -> Content:
    """Prometheus metrics, for all apps."""
    down: dict[str, bool] = {}
    for (_, name), health in call.services.fleet.vitals.of_providers().items():
        down[name] = health.down or down.get(name, False)

    def read(tx: Tx) -> list[LaneGauge]:
        names = {app.id: app.name for app in apps.list_apps(tx)}
        return [
            LaneGauge((names[lane.app], view.priority, lane.task, lane.provider), view.backlog, view.age)
            for lane, view in steering.lanes(tx, call.core)
        ]

    try:
        lanes = await call.core.database.read(read)
    except Unavailable:
        lanes = []  # The other figures matter most just then.
    return Content("text/plain; version=0.0.4; charset=utf-8", call.core.metrics.render(lanes, down))
