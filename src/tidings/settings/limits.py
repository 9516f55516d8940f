"""The section `[limits]`."""

from tidings.inputs import Input


class Limits(Input):
    pass
