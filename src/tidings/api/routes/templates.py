import asyncio
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from tidings import clock
from tidings.actions import templating, views
from tidings.actions.templating import NewLayout, Preview, Scene
from tidings.api.call import Call, Paging
from tidings.api.routing import Routes
from tidings.errors import NotFound
from tidings.inputs import Input
from tidings.storage.transaction import Tx
from tidings.templates import markup, store
from tidings.templates.definition import Definition, Translation, Wording

routes = Routes("Templates")

VersionId = Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,17}$")]


class Template(Struct, kw_only=True):
    """`version` is null in the answer to a dry run."""

    name: str
    version: str | None
    created_at: datetime
    title: str | None
    body: str | None
    html: str | None
    url: str | None
    variants: dict[str, Wording]
    locale: str | None
    locales: dict[str, Translation]
    layout: bool
    channels: list[str] | None
    expose: list[str]
    category: str | None
    sender: str | None = field(name="from")
    reply_to: str | None
    via: dict[str, str] | None


class TemplateVersion(Struct):
    name: str
    version: str
    created_at: datetime
    replaced_at: datetime | None


class Layout(Struct):
    html: str
    default: bool


class Saving(Input):
    dry_run: bool = False


class WhichVersion(Input):
    version: VersionId | None = None


class StoredScene(Scene):
    version: VersionId | None = None


class UnsavedScene(Scene, kw_only=True):
    template: Definition


@routes.add("PUT /v1/templates/{name}")
async def save_template(call: Call, name: str, query: Saving, body: Definition) -> Template:
    """Save a template, whole. Sends that were accepted keep the version that they had."""
    await templating.check(call.core, call.app, name, body)
    if query.dry_run:
        return _template(store.Version(0, call.app, name, clock.now(), None, body, None))
    return _template(await call.core.database.write(call.core.templates.save, call.app, name, body))


@routes.add("GET /v1/templates/{name}")
async def get_template(call: Call, name: str, query: WhichVersion) -> Template:
    """Show a template, or one of its earlier versions."""
    return _template(await call.core.database.read(store.get, call.app, name, int(query.version or 0)))


@routes.add("GET /v1/templates")
async def list_templates(call: Call, query: Paging) -> views.Page[TemplateVersion]:
    """List templates, by name."""
    after = call.place(query.cursor, str) or ""
    found = await call.core.database.read(store.page, call.app, after, query.limit + 1)
    return call.page(found, query.limit, lambda heading: heading.name, _version)


@routes.add("DELETE /v1/templates/{name}")
async def delete_template(call: Call, name: str) -> None:
    """Delete a template. What was accepted with it is still sent, and still shown in inboxes."""
    await call.core.database.write(call.core.templates.delete, call.app, name)


@routes.add("GET /v1/templates/{name}/versions")
async def list_template_versions(call: Call, name: str, query: Paging) -> views.Page[TemplateVersion]:
    """List the versions of a template that are still kept, newest first."""
    before = call.place(query.cursor, int)
    found = await call.core.database.read(
        store.history, call.app, name, before or clock.NEVER, query.limit + 1
    )
    if not (found or before):
        raise NotFound(f"There is no template {name!r}.")
    return call.page(found, query.limit, lambda heading: heading.id, _version)


@routes.add("POST /v1/templates/{name}/preview")
async def preview_template(call: Call, name: str, body: StoredScene) -> Preview:
    """Render a template for each channel, and send nothing."""

    def preview(tx: Tx) -> Preview:
        version = store.get(tx, call.app, name, int(body.version or 0))
        return templating.preview(tx, call.app, call.core.templates.load(tx, version.id), body)

    return await call.core.database.read(preview)


@routes.add("POST /v1/templates/preview")
async def preview_unsaved_template(call: Call, body: UnsavedScene) -> Preview:
    """Render a template that is not saved."""
    return await call.core.database.read(
        lambda tx: templating.preview(tx, call.app, templating.unsaved(tx, call.app, body.template), body)
    )


@routes.add("PUT /v1/layout")
async def save_layout(call: Call, query: Saving, body: NewLayout) -> Layout:
    """Set the HTML that goes around each template's mail. Each template that takes it gets a new version."""
    await asyncio.to_thread(templating.check_layout, body.html)
    if not query.dry_run:
        await call.core.database.write(call.core.templates.set_layout, call.app, body.html)
    return Layout(body.html, default=False)


@routes.add("GET /v1/layout")
async def get_layout(call: Call) -> Layout:
    """Show the email layout."""
    own = await call.core.database.glance(store.layout, call.app)
    return Layout(own or markup.DEFAULT_LAYOUT, default=own is None)


@routes.add("DELETE /v1/layout")
async def reset_layout(call: Call) -> None:
    """Go back to the default email layout."""
    await call.core.database.write(call.core.templates.set_layout, call.app, None)


def _template(version: store.Version) -> Template:
    return Template(
        name=version.name,
        version=str(version.id) if version.id else None,
        created_at=clock.to_datetime(version.created_at),
        **structs.asdict(version.definition),
    )


def _version(heading: store.Heading) -> TemplateVersion:
    created_at, replaced_at = clock.to_datetime(heading.created_at), clock.maybe_datetime(heading.replaced_at)
    return TemplateVersion(heading.name, str(heading.id), created_at, replaced_at)
