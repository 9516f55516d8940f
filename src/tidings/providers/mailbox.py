"""Reads a sender as people write one: `news@example.com`, or `Shop <news@example.com>`."""

import re

from tidings import inputs

_MAX_LENGTH = 500
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def parse(field: str, text: str) -> tuple[str, str]:
    """Returns the name, which may be empty, and the address."""
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"`{field}` is past its limit of {_MAX_LENGTH} characters")
    name, address = "", inputs.line(field, text).strip()
    if address.endswith(">") and "<" in address:
        name, _, address = address[:-1].rpartition("<")
        name = name.strip()
    if quoted := _QUOTED.fullmatch(name):
        name = re.sub(r"\\(.)", r"\1", quoted[1])
    elif "<" in name or ">" in name:
        raise ValueError(f"`{field}` must be one address, such as Shop <news@example.com>")
    return name, inputs.email(field, address)
