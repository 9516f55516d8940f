"""Lays a send's `overrides` over a provider's payload, as a JSON merge patch (RFC 7396)."""

from collections.abc import Mapping
from typing import Any


def merge(payload: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Objects merge, null removes, and anything else replaces. Neither argument is changed."""
    merged = dict(payload)
    for key, value in overrides.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, dict) else {}, value)
        else:
            merged[key] = value
    return merged
