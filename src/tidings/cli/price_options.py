"""The options and the words that the price commands share."""

import argparse
import re
from decimal import Decimal
from typing import Any

from tidings.cli.options import Arguments, Parser
from tidings.client.price_models import Watch, WatchRule


def add_rule(parser: Parser) -> None:
    rule = parser.add_argument_group("rule (the first that is reached alerts; default: any drop)")
    rule.add_argument("--below", type=amount, metavar="PRICE", help="at this price or less")
    rule.add_argument("--percent", type=_percent, metavar="N", help="this far below the price at the start")
    rule.add_argument("--back-in-stock", action="store_true", help="when it can be bought again")


def rule_fields(arguments: Arguments) -> dict[str, Any]:
    return {
        "target_price": arguments.below,
        "percent_drop": arguments.percent,
        "back_in_stock": arguments.back_in_stock,
    }


def amount(text: str) -> Decimal:
    # Three digits after a mark could be thousands or decimals.
    if not re.fullmatch(r"[0-9]{1,12}(?:[.,](?![0-9]{3}$)[0-9]{1,6})?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a plain amount such as 1299 or 49.99")
    return Decimal(text.replace(",", "."))


def _percent(text: str) -> Decimal:
    return amount(text.removesuffix("%"))


def money(price: Decimal | None, currency: str | None) -> str | None:
    return None if price is None else f"{price:,f} {currency or ''}".rstrip()


def describe(rule: Watch | WatchRule, currency: str | None) -> str:
    parts = [
        f"{money(rule.target_price, currency)} or less" if rule.target_price is not None else None,
        f"a drop of {rule.percent_drop}%" if rule.percent_drop is not None else None,
        "back in stock" if rule.back_in_stock else None,
    ]
    return ", or ".join(filter(None, parts)) or "any drop"
