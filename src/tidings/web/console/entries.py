"""Kinds of entry that several forms have."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from tidings.api.routes import providers
from tidings.deliveries.status import Channel
from tidings.errors import Invalid, NotFound
from tidings.web.console.forms import Fields
from tidings.web.console.visit import Visit

T = TypeVar("T")

CHANNELS = list(Channel.__members__)


def lines(form: Fields, name: str) -> list[str]:
    return [line.strip() for line in form.raw(name).split("\n") if line.strip()]


@contextmanager
def by_line(form: Fields, name: str) -> Iterator[None]:
    """Has an error in one of `lines` name its line, where the API gives its index."""
    try:
        yield
    except Invalid as error:
        numbers = [n for n, line in enumerate(form.raw(name).split("\n"), 1) if line.strip()]
        detail = re.sub(
            rf"`{name}\[(\d+)\]`", lambda at: f"`{name}`, line {numbers[int(at[1])]},", error.detail
        )
        raise Invalid(detail) from None


async def filtered(visit: Visit, handler: Callable[..., Awaitable[T]], name: str) -> T | None:
    """A page of a list that has one filter. None if the filter is refused, with the error at its field."""
    try:
        return await visit.api(handler, query=visit.query.filled(name, "cursor"))
    except Invalid as error:
        if f"`{name}`" not in error.detail:
            raise
        visit.form, visit.error = Fields(visit.call.query), error.detail
        visit.form.pairs.append(("_form", "filter"))
        return None


async def exists(visit: Visit, get: Callable[..., Awaitable[object]], **arguments: str) -> bool:
    """For a form that adds what the API would replace without a word."""
    try:
        await visit.api(get, **arguments)
    except NotFound:
        return False
    return True


def send_defaults(form: Fields) -> dict[str, Any]:
    """What `parts.send_defaults` asks for. An empty field clears."""
    via = {channel: name for channel in CHANNELS if (name := form.get(f"via.{channel}"))}
    given = {"channels": form.all("channels"), "via": via} | {n: form.get(n) for n in ("from", "reply_to")}
    return {name: value or None for name, value in given.items()}


async def carriers(visit: Visit, via: Mapping[str, str] | None) -> dict[str, list[str]]:
    """The providers of each channel on which there is a choice, or on which one was made."""
    via = via or {}
    found = (await visit.api(providers.list_providers, query={"limit": 1000})).items
    names = {channel: [each.name for each in found if each.channel == channel] for channel in CHANNELS}
    return {
        channel: sorted({*own, via.get(channel, "")} - {""})
        for channel, own in names.items()
        if len(own) > 1 or channel in via
    }
