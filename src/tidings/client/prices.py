"""Price alerts."""

from tidings.client.calling import Calling


class PriceCalls(Calling):
    pass
