"""What a page says of its product."""

from decimal import Decimal
from typing import Literal

import msgspec

State = Literal["ok", "no_offer", "blocked", "not_found", "ambiguous"]


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    state: State = "ok"
    # The best guess, even when unconfident or sold out.
    amount: Decimal | None = None
    currency: str | None = None
    title: str | None = None
    # None when the page does not say.
    available: bool | None = None
    confident: bool = False
    # For people: where the price was read and what corroborates it, or why there is none.
    source: str = ""
    # The same for later readings from the same place on the page, whatever the amount.
    place: str = ""
