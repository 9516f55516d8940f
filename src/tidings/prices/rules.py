"""When a watch alerts. Thresholds are whole millionths, so that a database can order them exactly."""

from decimal import Decimal

import msgspec

from tidings.prices.currencies import CODES

_MILLION = 1_000_000
SMALLEST = Decimal("0.000001")
MAX_AMOUNT = Decimal(10**12)
# Above every threshold.
CEILING = 2 * 10**18


class Rule(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """With nothing set, it means any drop."""

    target_price: Decimal | None = None
    percent_drop: Decimal | None = None
    back_in_stock: bool = False


def units(amount: Decimal) -> int:
    return int(amount * _MILLION)


def amount(millionths: int) -> Decimal:
    return Decimal(millionths) / _MILLION


def money(field: str, value: Decimal) -> Decimal:
    """A caller's amount, without an exponent and to six places at most. Raises `ValueError`."""
    if not (value.is_finite() and 0 <= value < MAX_AMOUNT):
        raise ValueError(
            f'`{field}` must be an amount such as "19.99": not negative, and of 12 digits at most'
        )
    # Nearly every amount is short and plain.
    if len(text := str(value)) < 9 and "E" not in text and text[0] != "-":
        return value
    places = -int(value.as_tuple().exponent)
    if places > 6:
        return Decimal(f"{abs(value.quantize(SMALLEST).normalize()):f}")
    return abs(value.quantize(1) if places < 0 else value)


def currency_code(field: str, text: str) -> str:
    if text in CODES:
        return text
    if (code := text.strip().upper()) not in CODES:
        raise ValueError(f"`{field}` must be an ISO 4217 code such as USD or EUR")
    return code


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
