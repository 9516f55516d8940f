"""Templates, their versions, and the email layout. Pages that are not of one template lie under `-`."""

import re
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from tidings import inputs
from tidings.actions import templating
from tidings.actions.templating import Preview, Rendered, Scene
from tidings.api.routes import preferences, templates
from tidings.api.routing import Content
from tidings.errors import Conflict, Invalid, NotFound
from tidings.templates.definition import Definition
from tidings.templates.template import Template
from tidings.web.console import entries, template_form
from tidings.web.console.drawing import segment
from tidings.web.console.pages import Pages
from tidings.web.console.template_form import Part
from tidings.web.console.visit import Visit

routes = Pages()

_LAYOUT = "/console/templates/-/layout"
_PLACE = re.compile(r"`((?:[\w.-]+\.)?(?:title|body|html|url))`, line (\d+), column (\d+)")
_AROUND_FLAW = 30
_SAMPLE_MAIL = Definition(
    title="Your order is on its way",
    body="Hello {{ user.name }},\n\nThis is where a template's words go.",
    url="https://example.com/orders/7",
)


class Flaw(Struct):
    """Where an error lies, with the text of that line before and from there."""

    field: str
    line: int
    column: int
    before: str
    after: str


@routes.page("/console/templates")
async def template_list(visit: Visit) -> Content:
    page = await visit.api(templates.list_templates, query=visit.query.filled("cursor"))
    return visit.show("templates.html", page=page)


@routes.page("/console/templates/-/new")
async def new_editor(visit: Visit) -> Content:
    return await _editor(visit, None, None)


@routes.form("/console/templates/-/new", page=new_editor)
async def create(visit: Visit) -> Content:
    if _reshapes(visit):
        return await new_editor(visit)
    name = visit.form.get("name")
    if await entries.exists(visit, templates.get_template, name=name):
        raise Conflict("There is a template of that `name` already. Choose another.")
    return await _save(visit, name)


@routes.page("/console/templates/{name}")
async def editor(visit: Visit, name: str) -> Content:
    try:
        shown = current = await visit.api(templates.get_template, name=name)
    except NotFound:
        if not visit.form.all("part"):
            raise
        return await _editor(visit, None, None)  # It was deleted meanwhile, and what was typed is kept.
    if query := visit.query.filled("version"):
        shown = await visit.api(templates.get_template, name=name, query=query)
    return await _editor(visit, shown, current.version)


@routes.form("/console/templates/{name}", page=editor)
async def save(visit: Visit, name: str) -> Content:
    if _reshapes(visit):
        return await editor(visit, name)
    with suppress(NotFound):
        current = (await visit.api(templates.get_template, name=name)).version or ""
        if current != visit.form.get("replaces"):
            visit.form.pairs.insert(0, ("replaces", current))
            raise Conflict("This template has changed since you opened it. Save again to replace that.")
    return await _save(visit, name)


@routes.form("/console/templates/{name}/delete", page=editor)
async def delete(visit: Visit, name: str) -> Content:
    await visit.api(templates.delete_template, name=name)
    return visit.done("The template was deleted.", to="/console/templates")


@routes.page("/console/templates/{name}/versions")
async def versions(visit: Visit, name: str) -> Content:
    page = await visit.api(templates.list_template_versions, name=name, query=visit.query.filled("cursor"))
    return visit.show("template_versions.html", name=name, page=page)


@routes.preview("/console/templates/-/preview")
async def preview(visit: Visit) -> Content:
    form = visit.form
    if not (texts := template_form.texts_of(form)):
        return visit.show("template_preview.html")
    body = form.filled("user", "actor", "count") | {
        "locale": form.get("reading") or None,
        "data": form.json("data") if form.get("data") else template_form.sample_data(texts),
        # With no `channels`, each channel that has words is shown.
        "template": template_form.definition(form) | {"channels": None},
    }
    return await _previews(visit, visit.api(templates.preview_unsaved_template, body=body))


@routes.page(_LAYOUT)
async def layout_editor(visit: Visit) -> Content:
    return visit.show("layout.html", layout=await visit.api(templates.get_layout))


@routes.form(_LAYOUT, page=layout_editor)
async def save_layout(visit: Visit) -> Content:
    await _submit_layout(visit, dry_run=False)
    return visit.done("The layout was saved.", to=_LAYOUT)


@routes.form(f"{_LAYOUT}/reset", page=layout_editor)
async def reset_layout(visit: Visit) -> Content:
    await visit.api(templates.reset_layout)
    return visit.done("The default layout is back.", to=_LAYOUT)


@routes.preview(f"{_LAYOUT}/preview")
async def preview_layout(visit: Visit) -> Content:
    async def render() -> Preview:
        html, call = await _submit_layout(visit, dry_run=True), visit.call
        scene = inputs.convert({"channels": ["email"]}, Scene)
        return await call.core.database.read(
            lambda tx: templating.preview(tx, call.app, Template("preview", _SAMPLE_MAIL, html), scene)
        )

    return await _previews(visit, render())


def _reshapes(visit: Visit) -> bool:
    """Adds or removes the part that a button asks for, in the form alone."""
    form = visit.form
    if removed := form.get("remove"):
        form.pairs = [pair for pair in form.pairs if pair != ("part", removed)]
    elif form.get("add"):
        added = template_form.new_part(form)
        form.pairs = [
            (name, value) for name, value in form.pairs if name not in ("language", "channel", "add")
        ]
        form.pairs += ("part", added.key), ("added", added.key)
    else:
        return False
    return True


async def _editor(visit: Visit, template: templates.Template | None, current: str | None) -> Content:
    parts, texts = template_form.fields_of(template) if template else ([Part()], {})
    via = template.via if template else None
    if visit.form.all("part"):
        parts, via = template_form.parts_of(visit.form), entries.send_defaults(visit.form)["via"]
    categories = await visit.api(preferences.list_categories, query={"limit": 200})
    return visit.show(
        "template.html",
        template=template,
        current=current,
        parts=parts,
        texts=texts,
        sample=template_form.sample_data(texts.values()),
        categories=[category.name for category in categories.items],
        channels=entries.CHANNELS,
        carriers=await entries.carriers(visit, via),
    )


async def _save(visit: Visit, name: str) -> Content:
    await visit.api(templates.save_template, name=name, body=template_form.definition(visit.form))
    return visit.done("The template was saved.", to=f"/console/templates/{segment(name)}")


async def _submit_layout(visit: Visit, *, dry_run: bool) -> str:
    try:
        body = {"html": visit.form.raw("html")}
        return (await visit.api(templates.save_layout, query={"dry_run": dry_run}, body=body)).html
    except Invalid as error:
        raise Invalid(error.detail.replace("`layout`", "`html`")) from None


async def _previews(visit: Visit, rendering: Awaitable[Preview]) -> Content:
    """Channels that get the same words are shown together."""
    try:
        rendered = await rendering
    except Invalid as error:
        return visit.show("template_preview.html", error=error.detail, flaw=_flaw(visit, error.detail))
    alike: dict[Any, tuple[list[str], Rendered]] = {}
    for channel, words in rendered.channels.items():
        alike.setdefault((words.title, words.body, words.html, words.url), ([], words))[0].append(channel)
    return visit.show("template_preview.html", previews=list(alike.values()), exposed=rendered.data)


def _flaw(visit: Visit, error: str) -> Flaw | None:
    if not (place := _PLACE.match(error)):
        return None
    line, at = int(place[2]), int(place[3]) - 1
    text = "".join(visit.form.raw(place[1]).split("\n")[line - 1 : line])
    return Flaw(place[1], line, at + 1, text[:at][-_AROUND_FLAW:], text[at : at + _AROUND_FLAW])
