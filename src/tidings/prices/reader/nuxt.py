"""Nuxt's payload: one flat array, whose objects and lists hold indexes where their values would be."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

_MAX_BYTES = 2 << 20
_MAX_VALUES = 600
_MAX_DEPTH = 6
_MAX_TEXT = 100


def objects(payload: bytes, spellings: set[str], key: re.Pattern[bytes]) -> Iterator[str]:
    """As plain JSON, each object that has one of these values under such a key."""
    try:
        values = msgspec.json.decode(payload, type=list[Any]) if len(payload) <= _MAX_BYTES else []
    except (ValueError, RecursionError):
        return
    wanted = {at for at, value in enumerate(values) if type(value) in (str, int) and str(value) in spellings}
    for at, value in enumerate(values if wanted else ()):
        if isinstance(value, dict) and any(
            type(index) is int and index in wanted and key.search(f'{name[-20:]}":"'.encode())
            for name, index in value.items()
        ):
            yield json.dumps(_expanded(values, at, _MAX_DEPTH, iter(range(1, _MAX_VALUES))))


def _expanded(values: list[Any], index: object, depth: int, budget: Iterator[int]) -> object:
    """Values may refer to one another in circles."""
    if not (type(index) is int and 0 <= index < len(values) and depth and next(budget, 0)):
        return None
    value = values[index]
    if isinstance(value, dict):
        # Prices first, so that a long description cannot use up the budget.
        fields = sorted(islice(value.items(), 200), key=lambda field: "pric" not in field[0].lower())
        pairs = ((name[:40], _expanded(values, at, depth - 1, budget)) for name, at in fields)
        return {name: each for name, each in pairs if each is not None}
    if isinstance(value, list):
        # This also unwraps `["Reactive", 7]`, since the name is no index.
        return [_expanded(values, at, depth - 1, budget) for at in value[:3]]
    return value[:_MAX_TEXT] if isinstance(value, str) else value
