from tidings import clock
from tidings.actions import auditing, views
from tidings.api.call import Call, Paging
from tidings.api.routing import Routes

routes = Routes("Apps and keys")


@routes.add("GET /v1/audit")
async def list_audit(call: Call, query: Paging) -> views.Page[auditing.AuditEntry]:
    """List who did what in this app, newest first. An operator also sees changes to apps and keys."""
    before = call.place(query.cursor, int) or clock.NEVER
    found = await call.core.database.read(
        auditing.page, call.app, call.caller.scope == "operator", before, query.limit + 1
    )
    return call.page(found, query.limit, lambda entry: int(entry.id), lambda entry: entry)
