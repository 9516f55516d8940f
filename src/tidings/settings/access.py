"""The sections `[accounts]` and `[http]`."""

from tidings.inputs import Input


class Accounts(Input):
    pass


class Http(Input):
    pass
