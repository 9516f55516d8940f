"""Short links."""

from tidings.client.calling import Calling


class LinkCalls(Calling):
    pass
