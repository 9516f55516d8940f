"""Uploading a file of users, or of another shortener's links."""

import base64
from contextlib import suppress
from typing import Any

from tidings.actions.link_views import as_csv
from tidings.actions.views import ImportResult
from tidings.api.routes import links, users
from tidings.api.routing import Content
from tidings.apps.store import digest
from tidings.errors import NotFound
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()


@routes.page("/console/import")
async def import_page(visit: Visit, **outcome: Any) -> Content:
    running = None
    with suppress(NotFound):
        running = await visit.api(users.get_import, name=_progress_name(visit))
    return visit.show("import.html", running=running, **outcome)


@routes.form("/console/import", page=import_page, upload=True)
async def import_users(visit: Visit) -> Content:
    query = visit.form.filled("topic", "map", "as", "resubscribe") | {"progress": _progress_name(visit)}
    return await import_page(visit, **_outcome(await visit.api(users.import_users, query=query)))


@routes.page("/console/links/-/import")
async def link_import_page(visit: Visit, **outcome: Any) -> Content:
    return visit.show("link_import.html", **outcome)


@routes.form("/console/links/-/import", page=link_import_page, upload=True)
async def import_links(visit: Visit) -> Content:
    result = await visit.api(links.import_links, query=visit.form.filled("dates"))
    return await link_import_page(visit, **_outcome(result))


def _progress_name(visit: Visit) -> str:
    """The session's own, so that the page finds its import again after a reload."""
    return digest(f"import {visit.session.token}")


def _outcome(result: ImportResult) -> dict[str, Any]:
    """The server keeps no report, so the page carries the file of bad rows itself."""
    report = as_csv([("line", "problem"), *((error.line, error.detail) for error in result.errors)])
    return {"result": result, "report": base64.b64encode(report).decode()}
