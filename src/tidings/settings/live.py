"""The section `[live]`."""

from tidings.inputs import Input


class Live(Input):
    pass
