"""Tries a field as a send is accepted, to refuse what would fail whoever the reader is."""

import re
from typing import Any

from tidings.templates import samples
from tidings.templates.failures import RenderError
from tidings.templates.fields import Context, Field, Shared
from tidings.templates.values import TOO_MUCH, Audience

# Stands for any value in a user's `data`: it is true, a number and a date.
_ANY_VALUE = 1_800_000_000
_NOBODY: dict[str, Any] = dict.fromkeys(samples.USER) | {"id": "-"}


def certain_failure(field: Field, audience: Audience, context: Context) -> RenderError | None:
    """`context` has a sample reader."""
    if not _failure(field, audience, context):
        return None
    # What the reader has, or lacks, may be the cause, or may lead another way. So may a digest.
    somebody = samples.USER | {"data": dict.fromkeys(field.words, _ANY_VALUE)}
    errors = []
    for reader, count in ((somebody, 1), (_NOBODY, 2)):
        error = _failure(field, audience, samples.context(reader, context["data"], context["actor"], count))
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
    root = re.split(r"[.\[]", error.missing or "")[0]
    if root in ("data", "actor") or error.reason == TOO_MUCH:
        return True
    # Any other name may be a loop's variable or the like, which stands for a part of these.
    of_user = field.reads.get("user", ())
    return "items" not in field.reads and of_user is not None and "data" not in of_user


def advice(missing: str | None) -> str:
    if missing is None:
        return ""
    if missing.startswith("actor"):
        return " Send an `actor` who has it, or use the `default` filter."
    if missing.isidentifier():
        return f" A send's values are under `data`, as in `data.{missing}`."
    return " Send it, or use the `default` filter."
