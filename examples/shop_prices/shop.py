"""Feeds a shop's prices to Tidings, and lets its customers watch them."""

import csv
import sys
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

from tidings import Tidings

CATALOGUE = Path(__file__).with_name("catalogue.csv")


def page_of(sku: str) -> str:
    """Tidings knows a product by its URL, and an alert links to it."""
    return f"https://shop.example/products/{quote(sku, safe='')}"


def feed(tidings: Tidings, products: Iterable[dict[str, str]]) -> list[str]:
    """Returns what was wrong with any products. The others are taken."""
    products = list(products)
    fed = tidings.feed_prices(
        {
            "url": page_of(product["sku"]),
            "title": product["name"],
            "price": product["price"],
            "currency": "EUR",
            "available": int(product["stock"]) > 0,
        }
        for product in products
    )
    return [f"{products[error.index]['sku']}: {error.detail}" for error in fed.errors]


def watch(tidings: Tidings, customer: str, sku: str, target: Decimal) -> None:
    tidings.watch(customer, page_of(sku), target_price=target, back_in_stock=True)


if __name__ == "__main__":
    with Tidings() as client:
        match sys.argv[1:]:
            case ["feed"]:
                with CATALOGUE.open(encoding="utf-8-sig", newline="") as file:
                    sys.exit("\n".join(feed(client, csv.DictReader(file))) or None)
            case ["watch", customer, sku, target]:
                watch(client, customer, sku, Decimal(target))
            case _:
                sys.exit("Usage: shop.py feed | shop.py watch CUSTOMER SKU PRICE")
