"""What is known of a product, and how an observation changes that. Nothing here touches the database."""

import enum
from decimal import Decimal
from typing import Literal

import msgspec

from tidings import clock
from tidings.prices.rules import MAX_AMOUNT, Rule, units
from tidings.settings.prices import Prices

Seen = Literal["ok", "no_offer", "blocked", "not_found", "ambiguous", "forbidden", "failed", "unchanged"]

FEED = "feed"
MAX_TITLE = 300
# How long a watch that once worked may be unable to alert before its user is told.
PATIENCE = 3 * clock.DAY
# These say nothing of the page, so a later 304 still speaks of the one before them.
_UNREAD = ("blocked", "forbidden", "failed")


class Observation(msgspec.Struct, gc=False):
    """One look at a product. `unchanged` is a 304, and `forbidden` is by robots.txt."""

    product_id: int
    observed_at: int
    state: Seen = "ok"
    amount: Decimal | None = None
    currency: str | None = None
    title: str | None = None
    # None when the source does not say, which counts as available.
    available: bool | None = None
    confident: bool = True
    place: str = ""
    source: str = ""
    reason: str | None = None


class Offer(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    price: Decimal
    currency: str | None = None
    available: bool = True
    # For an unconfident reading, its place on the page. Only watches that trust the place heed it.
    doubt: str | None = None


class Status(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    # Counts changes, and so orders the history and the checks.
    version: int = 0
    # `new`, `unconfident`, `retired`, or what was last seen.
    state: str = "new"
    checked_at: int | None = None
    # When the offer was last seen. An older observation is ignored.
    priced_at: int = 0
    offer: Offer | None = None
    previous_price: Decimal | None = None
    title: str | None = None
    source: str = ""
    # Also when no price is shown.
    sold_out: bool = False
    # A watch has begun that waits for the next observation, changed or not.
    awaited: bool = False
    reason: str | None = None
    # The state of the last page that was read.
    page_state: str | None = None
    troubled_since: int | None = None
    missing_since: int | None = None
    currency_since: int | None = None
    # A reading that is not believed: unconfident, or so deep a drop that it waits for a second look.
    guess: Offer | None = None
    trusted_places: tuple[str, ...] = ()
    # The operator's, which stands in for every watcher's own.
    rule: Rule | None = None


class Step(enum.IntEnum):
    """The passes that a check makes over a product's watches, in order."""

    SETTLE = 0
    ARM = 1
    RESTOCK = 2
    DROP = 3
    NOTICE = 4


class Check(msgspec.Struct, array_like=True, gc=False):
    """The work that one change leaves for a product's watches."""

    version: int
    at: int
    steps: list[Step]
    offer: Offer | None
    previous_price: Decimal | None
    rule: Rule | None
    # Whether the last check saw the same offer at `previous_price`, so that most watches need no look.
    continues: bool = False
    # The threshold and user of the last watch that the first step has passed.
    cursor: tuple[int, int] | None = None


class Outcome(msgspec.Struct, gc=False):
    steps: list[Step] = []
    continues: bool = False
    # The history gains a row.
    changed: bool = False
    look_again: bool = False
    # Something began that watchers are told of if it lasts.
    remind: bool = False


def observe(status: Status, seen: Observation, settings: Prices) -> Outcome:
    """Changes `status`, and says what must follow."""
    outcome = Outcome()
    if seen.state == "unchanged":
        seen = _repeated(status, seen)
    status.checked_at = max(seen.observed_at, status.checked_at or 0)
    status.state, status.reason = seen.state, seen.reason
    if seen.title and seen.state in ("ok", "no_offer", "ambiguous"):
        status.title = seen.title[:MAX_TITLE]
    if seen.state == "ok":
        _priced(status, seen, settings, outcome)
    elif seen.state == "no_offer":
        _sell_out(status, outcome)
    if seen.state not in _UNREAD:
        status.page_state = None if seen.state == "ok" else seen.state
        status.missing_since = status.missing_since or seen.observed_at if seen.state == "not_found" else None
    if status.state == "ok" and not (status.offer and status.offer.doubt is not None):
        status.troubled_since = None
    else:
        _troubled(status, seen, settings, outcome)
    return outcome


def is_fresh(status: Status, oldest: int) -> bool:
    """Whether a new watch may start from the stored offer, rather than wait for the next."""
    return (
        status.offer is not None and status.state == "ok" and not status.guess and status.priced_at >= oldest
    )


def next_check(status: Status, steps: list[Step], now: int, continues: bool = False) -> Check:
    return Check(status.version, now, steps, status.offer, status.previous_price, status.rule, continues)


def _repeated(status: Status, seen: Observation) -> Observation:
    """A 304 is the last page over again."""
    offer = status.guess or status.offer
    if status.page_state or not offer:
        return msgspec.structs.replace(seen, state=status.page_state or "no_offer", reason=status.reason)
    return Observation(
        seen.product_id,
        seen.observed_at,
        amount=offer.price,
        currency=offer.currency,
        available=offer.available,
        confident=offer.doubt is None,
        place=offer.doubt or "",
        source=status.source,
    )


def _priced(status: Status, seen: Observation, settings: Prices, outcome: Outcome) -> None:
    status.source = seen.source
    if seen.amount is None or not (seen.amount < MAX_AMOUNT and units(seen.amount) > 0):
        status.state, status.reason = "no_offer", "The price is zero, which is taken for no price."
        seen.state = "no_offer"
        if seen.available is False:
            _sell_out(status, outcome)
        return
    old, suspected = status.offer, status.guess
    new = Offer(
        seen.amount, seen.currency, seen.available is not False, None if seen.confident else seen.place
    )
    if new.doubt is not None and new.doubt not in status.trusted_places:
        status.state, status.guess = "unconfident", new
        status.sold_out |= not new.available
        return
    if old and seen.source != FEED and new != suspected and _is_implausible(old, new, settings):
        status.guess, outcome.look_again = new, not suspected or suspected.doubt != new.doubt
        status.reason = "So deep a drop counts once a second look agrees."
        return

    restocked = new.available and status.sold_out
    status.guess, status.priced_at, status.sold_out = None, seen.observed_at, not new.available
    if new == old and not status.awaited and not restocked:
        return
    comparable = old is not None and old.currency == new.currency and old.doubt in (None, new.doubt)
    if new != old:
        status.offer = new
        outcome.changed = not old or (old.price, old.currency, old.available) != (
            new.price,
            new.currency,
            new.available,
        )
        if not (old and comparable):
            status.previous_price = None
        elif old.price != new.price:
            status.previous_price = old.price
        if old and old.currency != new.currency:
            status.currency_since, outcome.remind = seen.observed_at, True

    unsettled = status.awaited or not old or not comparable or old.doubt != new.doubt
    status.awaited = False
    outcome.continues = not unsettled and old is not None and old.available and old.price != new.price
    rose = old is not None and new.price > old.price
    if unsettled:
        outcome.steps.append(Step.SETTLE)
    if new.available:
        if rose or not outcome.continues:
            outcome.steps.append(Step.ARM)
        if restocked:
            outcome.steps.append(Step.RESTOCK)
        if not (rose and outcome.continues):
            outcome.steps.append(Step.DROP)
    if unsettled:
        outcome.steps.append(Step.NOTICE)


def _is_implausible(old: Offer, new: Offer, settings: Prices) -> bool:
    return old.currency == new.currency and new.price * 100 < old.price * (100 - settings.second_look_percent)


def _sell_out(status: Status, outcome: Outcome) -> None:
    status.sold_out, status.guess = True, None
    if status.offer and status.offer.available:
        status.offer, outcome.changed = msgspec.structs.replace(status.offer, available=False), True


def _troubled(status: Status, seen: Observation, settings: Prices, outcome: Outcome) -> None:
    if status.state == "no_offer" and status.offer:
        status.troubled_since = None  # It is sold out, so silence is the truth.
        return
    if status.troubled_since is None:
        status.troubled_since, outcome.remind = seen.observed_at, True
    missing_for = seen.observed_at - (status.missing_since or seen.observed_at)
    if seen.state == "not_found" and missing_for >= settings.retire_days * clock.DAY:
        status.state = "retired"
    if (status.awaited or status.state == "retired") and Step.NOTICE not in outcome.steps:
        outcome.steps.append(Step.NOTICE)
