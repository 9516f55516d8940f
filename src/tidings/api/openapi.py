"""The OpenAPI document, made from the route table."""

import inspect
from importlib.metadata import version
from typing import Any

import msgspec

from tidings.api.call import Problem
from tidings.api.routing import Access, Content, Route, Takeover

_APP_HEADER = {
    "name": "Tidings-App",
    "in": "header",
    "description": "The app that an operator key acts for. Default: `default`.",
    "schema": {"type": "string"},
}
_IDEMPOTENCY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat under this key within seven days gets the same answer, and does nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}
_TAKE_IDEMPOTENCY_KEYS = ("send", "send_batch", "create_link", "create_links", "create_own_link")


def document(routes: list[Route]) -> dict[str, Any]:
    shapes = [
        Problem,
        *(s for r in routes for s in (r.query, r.body, r.reply, *r.also.values(), *r.consumes.values())),
    ]
    shapes = [shape for shape in dict.fromkeys(shapes) if shape not in (None, Content, Takeover)]
    references, components = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(shapes, references, strict=True))

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tidings", "version": version("tidings"), "license": {"name": "MIT"}},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(
    route: Route, schemas: dict[Any, dict[str, Any]], components: dict[str, Any]
) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name, _ in route.parameters
    ]
    if route.query:
        query = components[schemas[route.query]["$ref"].rpartition("/")[2]]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    if route.access not in (Access.OPEN, Access.USER) or route.path.startswith("/v1/accounts/"):
        parameters.append(_APP_HEADER)
    if route.handler.__name__ in _TAKE_IDEMPOTENCY_KEYS:
        parameters.append(_IDEMPOTENCY_HEADER)

    successes = {
        str(status): {"description": "Success."}
        | ({"content": {"application/json": {"schema": schemas[shape]}}} if shape in schemas else {})
        for status, shape in {route.status: route.reply, **route.also}.items()
    }
    failure = {
        "description": "A problem.",
        "content": {"application/problem+json": {"schema": schemas[Problem]}},
    }
    operation = {
        "operationId": route.handler.__name__,
        "tags": [route.tag],
        "summary": summary,
        "description": " ".join(description.split()),
        "security": [{"key": [scope]} for scope in route.access.value],
        "parameters": parameters,
        "responses": {**successes, "default": failure},
    }
    if bodies := {"application/json": route.body} if route.body else route.consumes:
        operation["requestBody"] = {
            "required": not route.body or any(field.required for field in msgspec.structs.fields(route.body)),
            "content": {media_type: {"schema": schemas[shape]} for media_type, shape in bodies.items()},
        }
    return operation
