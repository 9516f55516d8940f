"""Tries a field as a send is accepted, to refuse what would fail whoever the reader is."""

import re

from tidings.templates import contexts
from tidings.templates.failures import RenderError
from tidings.templates.fields import Context, Field, Shared
from tidings.templates.values import TOO_MUCH, Audience

# Stands for any value in a user's `data`: it is true, a number and a date.
_ANY_VALUE = 1_800_000_000


def certain_failure(field: Field, audience: Audience, context: Context) -> RenderError | None:
    """`context` has a sample reader."""
    if not _failure(field, audience, context):
        return None
    # What the reader or the actor has, or lacks, may be the cause, or may lead another way. So may a digest.
    somebody = contexts.SAMPLE_USER | {"data": dict.fromkeys(field.words, _ANY_VALUE)}
    errors = []
    for reader, count in ((somebody, 1), (contexts.person(None), 2)):
        actor = context["actor"] and context["actor"] | {"name": reader["name"], "data": reader["data"]}
        error = _failure(field, audience, contexts.sample(reader, context["data"], actor, count))
        if error is None:
            return None
        errors.append(error)
    return next((error for error in errors if _is_the_senders(error, field)), None)


def _failure(field: Field, audience: Audience, context: Context) -> RenderError | None:
    try:
        field.render(audience, Shared(context), context)
    except RenderError as error:
        return error
    return None


def _is_the_senders(error: RenderError, field: Field) -> bool:
    missing = error.missing or ""
    if missing.startswith(("actor.data.", "actor.data[")):
        return False
    if re.match(r"(data|actor)\b", missing) or error.reason == TOO_MUCH:
        return True
    # Any other name may be a loop's variable or the like, which stands for a part of these.
    return not ("items" in field.reads or field.reads_data_of("user") or field.reads_data_of("actor"))


def advice(missing: str | None) -> str:
    if missing is None:
        return ""
    if missing.startswith("actor"):
        return " Send an `actor` who has it, or use the `default` filter."
    if missing.startswith("user."):
        return " A user's own values are under `user.data`."
    if missing.isidentifier():
        return f" A send's values are under `data`, as in `data.{missing}`."
    return " Send it, or use the `default` filter."
