"""The section `[links]`."""

from tidings.inputs import Input


class Links(Input):
    pass
