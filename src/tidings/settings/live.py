"""The section `[live]`."""

from typing import Annotated

from msgspec import Meta

from tidings.inputs import Input
from tidings.settings.values import Positive

_Seconds = Annotated[float, Meta(ge=1, le=3600)]


class Live(Input):
    # Both are for one process. The default of the first is what its limit on open files leaves room for.
    max_streams: Positive | None = None
    streams_per_user: Positive = 100
    clients_per_user: Annotated[int, Meta(gt=0, le=1000)] = 20
    keep_alive: _Seconds = 25
    slow_reader_timeout: _Seconds = 10
    ticket_lifetime: _Seconds = 60
