"""Renders templates with no server."""

import json

from tidings import inputs
from tidings.templates import contexts
from tidings.templates.definition import Definition
from tidings.templates.template import Template

ADA = contexts.SAMPLE_USER | {"name": "Ada"}


def compiled(layout=None, **fields):
    return Template("welcome", inputs.decode(json.dumps(fields).encode(), Definition), layout)


def scene(data=None, user=ADA, actor=None, count=1):
    return contexts.sample(user, data, actor, count)


def body(source, data=None, locale=None, timezone=None, **rest):
    return compiled(body=f"[{source}]").render("push", locale, timezone, scene(data, **rest)).body[1:-1]


def html(source, data=None, **rest):
    return compiled(html=source).render("email", None, None, scene(data, **rest)).html
