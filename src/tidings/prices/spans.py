"""A product's watches, a range of thresholds at a time."""

from typing import Any, NamedTuple

from tidings.prices import rules
from tidings.prices.status import Offer
from tidings.prices.watches import Watch
from tidings.storage.transaction import Tx

_LAST_USER = 2**53
_BY_THRESHOLD = "product_id = :product AND threshold >= :low AND threshold <= :high"
_BY_USER = "product_id = :product AND threshold = :low AND user_no > :after AND user_no <= :last"
# As `standing.heeds`, for watches that are older than the check.
_HEEDS = """since < :version AND baseline IS NOT NULL AND coalesce(currency, '') = :currency
    AND (:confident = 1 OR trusts = :doubt)"""

Cursor = tuple[int, int]
# The users to alert, by the style of their watches.
Alerted = list[tuple[str | None, list[int]]]


class Span(NamedTuple):
    """Whole thresholds, or some users of one. PostgreSQL would not stop at a bound of two columns."""

    product: int
    low: int
    high: int
    after: int = 0
    last: int = _LAST_USER

    @property
    def where(self) -> str:
        return _BY_THRESHOLD if (self.after, self.last) == (0, _LAST_USER) else _BY_USER


def cut(tx: Tx, rest: Span, size: int) -> tuple[Span, Cursor | None]:
    """The first `size` watches or fewer, and where the rest begin. `rest.after` is within `rest.low`."""
    beyond = tx.first(
        tuple[int, int],
        f"""SELECT threshold, user_no FROM watches WHERE {rest.where}
        ORDER BY threshold, user_no LIMIT 1 OFFSET :size""",
        **rest._asdict(),
        size=size,
    )
    if beyond is None:
        return rest, (rest.low + 1, 0) if rest.after and rest.low < rest.high else None
    threshold, user = beyond
    if threshold > rest.low:
        return rest._replace(high=threshold - 1), (threshold, 0)
    return rest._replace(last=user - 1), (threshold, user - 1)


def read(tx: Tx, span: Span) -> list[Watch]:
    return tx.all(Watch, f"SELECT * FROM watches WHERE {span.where}", **span._asdict())


def arm(tx: Tx, span: Span, version: int, offer: Offer) -> None:
    sql = f"UPDATE watches SET alerted = NULL WHERE {span.where} AND alerted IS NOT NULL AND {_HEEDS}"
    tx.run(sql, **_values(span, version, offer))


def take_dropped(tx: Tx, span: Span, version: int, offer: Offer) -> Alerted:
    """Marks those that this price alerts. The span holds only thresholds that it reaches."""
    return _take(
        tx,
        f"{span.where} AND (alerted IS NULL OR alerted >= :repeats_from) AND {_HEEDS}",
        "alerted = :price",
        _values(span, version, offer) | {"repeats_from": rules.repeats_from(offer.price)},
    )


def take_restocked(tx: Tx, span: Span, version: int, offer: Offer, cooled_at: int) -> Alerted:
    """Marks those that a restock alerts. The alert names the price, so it stands for a drop too."""
    return _take(
        tx,
        f"{span.where} AND restock = 1 AND coalesce(restocked_at, 0) <= :cooled_at AND {_HEEDS}",
        "restocked_at = :now, alerted = CASE WHEN threshold >= :price THEN :price ELSE alerted END",
        _values(span, version, offer) | {"cooled_at": cooled_at, "now": tx.now},
    )


def _take(tx: Tx, where: str, change: str, values: dict[str, Any]) -> Alerted:
    sql = f"SELECT style, LIST(user_no) FROM watches WHERE {where} GROUP BY style"
    if alerted := tx.all(tuple[str | None, list[int]], sql, **values):
        tx.run(f"UPDATE watches SET {change} WHERE {where}", **values)
    return alerted


def _values(span: Span, version: int, offer: Offer) -> dict[str, Any]:
    return span._asdict() | {
        "version": version,
        "price": rules.units(offer.price),
        "currency": offer.currency or "",
        "confident": offer.doubt is None,
        "doubt": offer.doubt or "",
    }
