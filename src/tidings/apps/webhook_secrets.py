"""A webhook's signing secret as it is stored: `NEW`, or during a rotation `NEW OLD UNTIL`."""

import base64
import secrets


def new() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"


def current(stored: str) -> str:
    return stored.partition(" ")[0]


def rotated(stored: str, until: int) -> str:
    return f"{new()} {current(stored)} {until}"


def signing(stored: str, now: int) -> str:
    """The secrets that sign at this time, separated by spaces."""
    both, _, until = stored.rpartition(" ")
    return both if both and now < int(until) else current(stored)
