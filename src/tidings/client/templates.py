"""Templates."""

from tidings.client.calling import Calling


class TemplateCalls(Calling):
    pass
