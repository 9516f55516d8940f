"""The page reader, in this process: its accuracy on real pages, and its speed."""

import gzip
import json
import statistics
import time
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from bench.checks import require_equal
from bench.figures import Figure
from bench.measurements.entry import Measurement
from bench.run import Run, note
from tidings import prices

SAMPLE = Path(__file__).parents[3] / "shared/data/price-pages"

_SMALL_PAGE = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<title>Kettle {n} | Shop</title>
<script type="application/ld+json">
{{"@context": "https://schema.org", "@type": "Product", "name": "Kettle {n}",
"sku": "K-{n}", "offers": {{"@type": "Offer", "price": "{price}", "priceCurrency": "USD",
"availability": "https://schema.org/InStock"}}}}</script></head><body><nav>{menu}</nav>
<main><h1>Kettle {n}</h1>
<p class="price">${price}{former}</p><button>Add to cart</button><p>{text}</p></main></body></html>"""


def small_pages(run: Run) -> Iterator[Figure]:
    """Reads distinct pages of 2.5 KB, each with JSON-LD and a displayed price, and checks every reading. The
    plain ones take the reader's shortcut; those that also show a former price need the full rules."""
    menu = "".join(f'<a href="/c/{name}">{name}</a>' for name in ("kitchen", "garden", "office", "sale"))
    amounts = [Decimal(1000 + n).scaleb(-2) for n in range(run.scaled(20_000, at_least=100))]
    read_page = prices.read_page
    for kind, former in (("plain", ""), ("with a former price", " <del>$999.00</del>")):
        pages = [
            _SMALL_PAGE.format(n=n, price=amount, former=former, menu=menu, text="It boils. " * 180).encode()
            for n, amount in enumerate(amounts)
        ]
        started_at = time.perf_counter()
        readings = [read_page(page, f"https://shop.example/p/{n}") for n, page in enumerate(pages)]
        seconds = time.perf_counter() - started_at
        require_equal("Confident prices", [each.confident and each.amount for each in readings], amounts)
        yield Figure(f"Read a small product page, {kind}", seconds / len(pages) * 1e6, "µs")


def real_pages(run: Run) -> Iterator[Figure]:
    """Reads each labelled page of the sample once, from memory, with nothing cached from an earlier pass. A
    reading is right if its amount is a labelled one, or if both are empty."""
    if not SAMPLE.exists():
        note(f"reader-real: skipped, since {SAMPLE} is absent")
        return
    read_page = prices.read_page
    right, confidently_wrong, milliseconds = 0, 0, []
    for label in map(json.loads, (SAMPLE / "expected.jsonl").read_text().splitlines()):
        page = gzip.decompress((SAMPLE / label["file"]).read_bytes())
        started_at = time.perf_counter()
        reading = read_page(page, label["url"])
        milliseconds.append((time.perf_counter() - started_at) * 1000)
        is_right = reading.amount in ([Decimal(price) for price in label["price"]] or [None])
        right += is_right
        confidently_wrong += reading.confident and not is_right
    work = f"Read {len(milliseconds)} real pages"
    yield Figure(f"{work}: wrong", len(milliseconds) - right, "pages", floor=8)
    yield Figure(f"{work}: confidently wrong", confidently_wrong, "pages", floor=4)
    yield Figure(f"{work}: mean", statistics.mean(milliseconds), "ms", floor=5)
    yield Figure(f"{work}: median", statistics.median(milliseconds), "ms")
    yield Figure(f"{work}: slowest", max(milliseconds), "ms")


MEASUREMENTS = {"reader-small": Measurement(small_pages), "reader-real": Measurement(real_pages)}
