from msgspec import Struct

from tidings import inputs
from tidings.actions import steering, views
from tidings.api.call import Call, Paging
from tidings.api.routing import Routes
from tidings.inputs import Input
from tidings.pipeline.requests import Weight
from tidings.queue.controls import Brake

routes = Routes("Queues")


class Scope(Input):
    """With neither field, the whole app."""

    task: str | None = None
    provider: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("task", self.task), ("provider", self.provider)):
            if value is not None:
                inputs.name(name, value)

    def within(self, app: int) -> Brake:
        return Brake(app, self.task or "", self.provider or "")


class Brakes(Struct):
    """All that are now on."""

    brakes: list[views.Brake]


class Cancelled(Struct):
    notifications: int


class TaskFields(Input):
    weight: Weight


class Task(Struct):
    task: str
    weight: float


@routes.add("GET /v1/queues")
async def list_queues(call: Call, query: Paging) -> views.Queues:
    """List each lane's backlog and age, and the brakes that are on."""
    after = call.place(query.cursor, str) or ""
    lanes = await call.core.database.read(steering.lanes, call.core)
    own = sorted(
        (row for row in lanes if row[0].app == call.app and row[0].key > after), key=lambda row: row[0].key
    )
    page = call.page(own, query.limit, lambda row: row[0].key, lambda row: row[1])
    return views.Queues(page.items, page.next, steering.brakes(call.core, call.app))


@routes.add("POST /v1/queues/pause")
async def pause_queues(call: Call, body: Scope) -> Brakes:
    """Pause a task, a provider or the whole app. Sends are still accepted. The brake survives restarts."""
    await call.core.database.write(steering.pause, call.core, body.within(call.app))
    await call.core.pubsub.spread()
    return Brakes(steering.brakes(call.core, call.app))


@routes.add("POST /v1/queues/resume")
async def resume_queues(call: Call, body: Scope) -> Brakes:
    """Lift a brake, and any narrower one. A wider one stays on."""
    await call.core.database.write(steering.resume, call.core, body.within(call.app))
    await call.core.pubsub.spread()
    return Brakes(steering.brakes(call.core, call.app))


@routes.add("POST /v1/queues/cancel")
async def cancel_queues(call: Call, body: Scope) -> Cancelled:
    """Cancel all that waits in a task or the whole app, scheduled sends too; or only one provider's share."""
    return Cancelled(await steering.cancel(call.core, body.within(call.app)))


@routes.add("PUT /v1/tasks/{task}")
async def weigh_task(call: Call, task: str, body: TaskFields) -> Task:
    """Set a task's weight, also while it runs."""
    await call.core.database.write(steering.set_weight, call.core, call.app, task, body.weight)
    return Task(task, body.weight)
