"""What is known of a product, and how an observation changes that. Nothing here touches the database."""

import enum
import re
from decimal import Decimal
from typing import Literal

import msgspec

from tidings import clock
from tidings.prices.rules import MAX_AMOUNT, SMALLEST, Rule
from tidings.settings.prices import Prices

Seen = Literal["ok", "no_offer", "blocked", "not_found", "ambiguous", "forbidden", "failed", "unchanged"]

FEED = "feed"
_MAX_TITLE = 200
# How long a watch that once worked may be unable to alert before its user is told.
PATIENCE = 3 * clock.DAY
# These say nothing of the page, so a later 304 still speaks of the one before them.
_UNREAD = ("blocked", "forbidden", "failed")
_SHOWN = ("ok", "no_offer", "ambiguous")
_REPLACED = "The page redirects to another product or a list."
_WORD = re.compile(r"\w+|\+")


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
    # A digest of the page that redirects led to, if that is not the product's own.
    moved_to: int | None = None


class Offer(msgspec.Struct, frozen=True, array_like=True, gc=False):
    price: Decimal
    currency: str | None = None
    available: bool = True
    # For an unconfident reading, its place on the page. Only watches that trust the place heed it.
    doubt: str | None = None


class Status(msgspec.Struct, array_like=True, gc=False):
    # Counts its checks, and so orders them.
    version: int = 0
    # `new`, `unconfident`, `no_price`, `retired`, or what was last seen.
    state: str = "new"
    checked_at: int | None = None
    # When the offer was last seen, or seen to be sold out. An older observation is ignored.
    priced_at: int = 0
    offer: Offer | None = None
    # When the last row of its history was recorded, and its number.
    last_change: tuple[int, int] = (0, 0)
    previous_price: Decimal | None = None
    title: str | None = None
    source: str = ""
    # From here on, most products have the defaults, which are then not stored.
    # Also when no price is shown.
    sold_out: bool = False
    # A watch has begun that waits for the next observation, changed or not.
    awaited: bool = False
    reason: str | None = None
    # The state of the last page that was read.
    page_state: str | None = None
    troubled_since: int | None = None
    missing_since: int | None = None
    # When the offer's currency or doubt last changed.
    basis_since: int | None = None
    # A reading that is not believed: unconfident, or so deep a drop that it waits for a second look.
    guess: Offer | None = None
    trusted_places: tuple[str, ...] = ()
    # The operator's, which stands in for every watcher's own.
    rule: Rule | None = None
    # That of the last observation which showed this product.
    moved_to: int | None = None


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
    # The first step goes on at this threshold, after this user.
    cursor: tuple[int, int] = (0, 0)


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
    elif seen.state in _SHOWN and _is_of_another(status, seen):
        seen = Observation(seen.product_id, seen.observed_at, "not_found", reason=_REPLACED)
    elif seen.state in _SHOWN:
        status.moved_to = seen.moved_to
    status.checked_at = max(seen.observed_at, status.checked_at or 0)
    status.state, status.reason = seen.state, seen.reason
    if seen.title and seen.title != status.title and seen.state in _SHOWN:
        status.title = one_line(seen.title[:_MAX_TITLE])

    if seen.state == "ok" and seen.amount is not None and SMALLEST <= seen.amount < MAX_AMOUNT:
        doubt = None if seen.confident else seen.place
        _priced(
            status,
            Offer(seen.amount, seen.currency, seen.available is not False, doubt),
            seen,
            settings,
            outcome,
        )
    elif seen.state == "ok" and seen.available is not False:
        # A placeholder, which says nothing of the stock either.
        status.state, status.reason, status.guess = "no_price", "The price is zero.", None
    elif seen.state == "no_offer" and seen.available is not False and status.offer:
        # Such as a maintenance page or a new design. The price's return is then no restock.
        reason = "The page shows no price, and does not say that it is sold out."
        status.state, status.reason, status.guess = "no_price", reason, None
    elif seen.state in ("ok", "no_offer"):
        status.state, status.priced_at = "no_offer", seen.observed_at
        _sell_out(status, outcome)

    if status.state not in _UNREAD:
        status.page_state = None if status.state in ("ok", "unconfident") else status.state
        missing = status.state == "not_found"
        status.missing_since = (status.missing_since or seen.observed_at) if missing else None
    # Of a product that is sold out, silence is the truth.
    if status.state == "ok" or (status.state == "no_offer" and status.offer):
        status.troubled_since = None
    else:
        _troubled(status, seen.observed_at, settings, outcome)
    return outcome


def one_line(text: str) -> str:
    """A shop's words, fit to store and to put in a title."""
    if text.isprintable():
        return text.strip()
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def is_fresh(status: Status, oldest: int) -> bool:
    """Whether a new watch may start from the stored offer, rather than wait for the next."""
    return (
        status.offer is not None and status.state == "ok" and not status.guess and status.priced_at >= oldest
    )


def next_check(status: Status, steps: list[Step], now: int, continues: bool = False) -> Check:
    return Check(status.version, now, steps, status.offer, status.previous_price, status.rule, continues)


def _is_of_another(status: Status, seen: Observation) -> bool:
    """Shops send a discontinued product's visitors elsewhere. A page that has only moved keeps its name."""
    if seen.moved_to in (None, status.moved_to) or status.source == FEED:
        return False
    # A short link's first page with a price is the product.
    if status.offer is None and (status.title is None or status.moved_to is not None):
        return False
    names = [_WORD.findall(one_line((t or "")[:_MAX_TITLE]).casefold()) for t in (status.title, seen.title)]
    return not names[0] or names[0] != names[1]


def _repeated(status: Status, seen: Observation) -> Observation:
    """A 304 is the last page over again."""
    offer = status.guess or status.offer
    if status.page_state == "no_price":
        return msgspec.structs.replace(seen, state="no_offer" if status.offer else "ok")
    if status.page_state or not offer:
        reason = status.reason if status.state == status.page_state else None
        state = status.page_state or "no_offer"
        return msgspec.structs.replace(seen, state=state, available=False, reason=reason)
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


def _priced(status: Status, new: Offer, seen: Observation, settings: Prices, outcome: Outcome) -> None:
    old, suspected = status.offer, status.guess
    status.source = seen.source
    if new.doubt is not None and new.doubt not in status.trusted_places:
        status.state, status.guess = "unconfident", new
        status.sold_out |= not new.available
        return
    if old and seen.source != FEED and new != suspected and _is_implausible(old, new, settings):
        # Only once, or a page that shows another number each time would be fetched without end.
        status.guess, outcome.look_again = new, not suspected or suspected.doubt != new.doubt
        status.reason = "So deep a drop counts once a second look agrees."
        return

    restocked, unsettled = new.available and status.sold_out, status.awaited
    status.guess, status.priced_at = None, seen.observed_at
    status.sold_out, status.awaited = not new.available, False
    if new != old:
        status.offer, outcome.changed = new, True
    elif not (unsettled or restocked):
        return

    if old and old.currency == new.currency and old.doubt == new.doubt:
        if old.price != new.price:
            status.previous_price = old.price
            outcome.continues = old.available and not unsettled
    else:
        if old or unsettled:
            status.basis_since, outcome.remind = seen.observed_at, True
        unsettled = True
        _rebase(status, old, new, outcome)

    if unsettled:
        outcome.steps.append(Step.SETTLE)
    if new.available:
        if not (outcome.continues and old and new.price < old.price):
            outcome.steps.append(Step.ARM)
        if restocked:
            outcome.steps.append(Step.RESTOCK)
        outcome.steps.append(Step.DROP)
    if unsettled:
        outcome.steps.append(Step.NOTICE)


def _rebase(status: Status, old: Offer | None, new: Offer, outcome: Outcome) -> None:
    """The offer is the first, or differs from the last in its currency or its doubt."""
    if old is None or old.currency != new.currency:
        status.previous_price = None
    elif old.price != new.price:
        # An alert must not quote a price that its user never trusted.
        status.previous_price = old.price if old.doubt is None else None
    else:
        outcome.changed = old.available != new.available


def _is_implausible(old: Offer, new: Offer, settings: Prices) -> bool:
    return old.currency == new.currency and new.price * 100 < old.price * (100 - settings.second_look_percent)


def _sell_out(status: Status, outcome: Outcome) -> None:
    status.sold_out, status.guess = True, None
    if status.offer and status.offer.available:
        status.offer, outcome.changed = msgspec.structs.replace(status.offer, available=False), True


def _troubled(status: Status, now: int, settings: Prices, outcome: Outcome) -> None:
    if status.troubled_since is None:
        status.troubled_since, outcome.remind = now, True
    if (
        status.state == "not_found"
        and now - (status.missing_since or now) >= settings.retire_days * clock.DAY
    ):
        status.state = "retired"
    if status.awaited or status.state == "retired":
        outcome.steps.append(Step.NOTICE)
