"""Tokens and accounts."""

from tidings.client.calling import Calling


class IdentityCalls(Calling):
    pass
