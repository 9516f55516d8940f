"""The sections `[prices]` and `[crawler]`."""

from tidings.inputs import Input


class Prices(Input):
    pass


class Crawler(Input):
    pass
