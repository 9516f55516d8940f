"""When a watch alerts. Thresholds are whole millionths, so that a database can order them exactly."""

from decimal import Decimal

import msgspec

_MILLION = 1_000_000
MAX_AMOUNT = Decimal(10**12)
# Above every threshold.
CEILING = 2 * 10**18


class Rule(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """With nothing set, it means any drop."""

    target_price: Decimal | None = None
    percent_drop: Decimal | None = None
    back_in_stock: bool = False


def units(amount: Decimal) -> int:
    return int(amount * _MILLION)


def amount(millionths: int) -> Decimal:
    return Decimal(millionths) / _MILLION


def threshold(rule: Rule, baseline: Decimal | None) -> int:
    """The highest price that alerts, or 0. `baseline` is the price when the watch began."""
    target = units(rule.target_price or Decimal(0))
    if baseline is None:
        return target
    if rule.percent_drop is not None:
        return max(target, min(units(baseline * (100 - rule.percent_drop) / 100), units(baseline) - 1))
    return target if rule.target_price is not None or rule.back_in_stock else units(baseline) - 1


def repeats_from(price: Decimal) -> int:
    """A watch that has alerted does so again if its last alert was this high: the price is 1% below that."""
    return -(-units(price) * 100 // 99)


def arms_up_to(price: Decimal) -> int:
    """A watch is armed again if its threshold is this low: the price is 2% above that."""
    return units(price) * 100 // 102
