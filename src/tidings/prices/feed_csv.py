"""Reads a shop's CSV of prices into the items of a feed."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from tidings.audience.reading import text
from tidings.audience.reading.cells import MAX_ROW_LENGTH, Splitter
from tidings.audience.reading.rows import BadRow, shown
from tidings.errors import Invalid
from tidings.prices import amounts, currencies

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 200
# The better names first. The later ones are those of shopping feeds.
_COLUMNS = {
    "url": ("url", "producturl", "link", "productlink"),
    "price": ("price", "currentprice", "amount", "regularprice"),
    "sale_price": ("saleprice",),
    "sale_period": ("salepriceeffectivedate",),
    "currency": ("currency", "currencycode"),
    "title": ("title", "name", "producttitle", "productname"),
    "available": ("available", "availability", "instock", "stock"),
    "observed_at": ("observedat", "updatedat", "timestamp", "date"),
}
_AVAILABLE = {
    **dict.fromkeys(("true", "yes", "y", "instock", "available", "limitedavailability"), True),
    **dict.fromkeys(("false", "no", "n", "outofstock", "soldout", "unavailable", "discontinued"), False),
    **dict.fromkeys(("preorder", "backorder"), False),
}
_DECIMAL_MARK = re.compile(r"\d([.,])\d\d?(?![\d.,])")
_EITHER_WAY = re.compile(r"(?<![\d.,' \u2019])[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
_DAY_FIRST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})(.*)")


class _Header(NamedTuple):
    separator: str
    cells: list[str]
    last_line: int
    position: dict[str, int]


def read(
    file: BinaryIO, *, currency: str | None = None, decimal_mark: str | None = None
) -> Iterator[tuple[int, dict[str, Any]] | BadRow]:
    """Each good row comes with its line. `currency` is for rows that name none. The file must be seekable."""
    text.require_utf8(file)
    header = _find_header(list(islice(text.lines(file, MAX_ROW_LENGTH), _LINES_SEARCHED)))
    in_header = re.search(r"[(\[](.+)[)\]]", header.cells[header.position["price"]])
    if in_header and len(meant := currencies.meanings(in_header[1])) and currency not in meant:
        currency = currencies.likeliest(meant)
    return _items(file, header, currency, decimal_mark or _decimal_mark(file, header))


def _find_header(head: list[str]) -> _Header:
    for separator in _SEPARATORS:
        for row in Splitter(head, separator):
            if isinstance(row, BadRow):
                continue
            names = [_bare(cell) for cell in row[2]]
            position = {
                field: names.index(name)
                for field, known in _COLUMNS.items()
                for name in reversed(known)
                if name in names
            }
            if "url" in position and "price" in position:
                if twice := next(
                    (row[2][at] for at in position.values() if names.count(names[at]) > 1), None
                ):
                    raise Invalid(f"Line {row[1]} has two columns like {shown(twice)}. Remove or rename one.")
                return _Header(separator, row[2], row[1], position)
    raise Invalid("The file has no header with a url and a price column. Begin it with: url,price,currency")


def _bare(cell: str) -> str:
    """`Price (EUR)`, `in_stock` and `In Stock` without their decoration."""
    return re.sub(r"[(\[].*|[\W_]", "", cell[:200].lower())


def _rows(file: BinaryIO, header: _Header) -> Iterator[tuple[int, dict[str, str]] | BadRow]:
    width = len(header.cells)
    for row in Splitter(text.lines(file, MAX_ROW_LENGTH), header.separator):
        line = row.line if isinstance(row, BadRow) else row[0]
        if line <= header.last_line:
            continue
        if isinstance(row, BadRow):
            yield row
        elif any(row[2][width:]):
            mark = shown(header.separator)
            yield BadRow(line, f"The row has more cells than the header. Quote a cell that holds {mark}.")
        elif any(cells := row[2]) and cells != header.cells:
            cells += [""] * (width - len(cells))
            yield line, {field: cells[at] for field, at in header.position.items() if cells[at]}


def _decimal_mark(file: BinaryIO, header: _Header) -> str | None:
    """The one that the file's prices agree on, which says what `1.299` means among them."""
    marks = {
        found[1]
        for row in _rows(file, header)
        if not isinstance(row, BadRow) and (found := _DECIMAL_MARK.search(row[1].get("price", "")))
    }
    return marks.pop() if len(marks) == 1 else None


def _items(
    file: BinaryIO, header: _Header, currency: str | None, mark: str | None
) -> Iterator[tuple[int, dict[str, Any]] | BadRow]:
    for row in _rows(file, header):
        if isinstance(row, BadRow):
            yield row
            continue
        try:
            yield row[0], _item(row[1], currency, mark)
        except ValueError as error:
            yield BadRow(row[0], f"{error}.")


def _item(cells: dict[str, str], default_currency: str | None, mark: str | None) -> dict[str, Any]:
    for field in ("url", "price"):
        if field not in cells:
            raise ValueError(f"The {field} is empty")
    amount, signed = _price(cells["price"], mark)
    if "sale_price" in cells and _is_now(cells.get("sale_period")):
        sale, sale_signed = _price(cells["sale_price"], mark)
        amount, signed = sale or amount, sale_signed or signed
    item: dict[str, Any] = {
        "url": cells["url"],
        "price": amount,
        "currency": _currency(cells.get("currency"), signed, default_currency),
    }
    if "title" in cells:
        item["title"] = cells["title"]
    if "available" in cells:
        item["available"] = _available(cells["available"])
    if "observed_at" in cells:
        item["observed_at"] = _moment(cells["observed_at"])
    return item


def _price(cell: str, mark: str | None) -> tuple[Decimal, tuple[str, ...]]:
    """The amount, and the currencies that its sign may mean."""
    tidy = amounts.tidy(cell[:100])
    found = list(amounts.scan(tidy))
    if len(found) != 1 or found[0].negative or (tidy[: found[0].start] + tidy[found[0].end :]).strip(" .,-"):
        raise ValueError(f"The price {shown(cell)} is not an amount such as 1299.00, 1.299,00 or $1,299.00")
    written = found[0]
    if either := _EITHER_WAY.search(tidy.replace(" ", "")):
        if either[1] == mark:
            return Decimal(either[0].replace(",", ".")), written.currencies
        if not (mark or written.currencies):
            raise ValueError(f"The price {shown(cell)} may hold thousands or decimals. Add --decimal . or ,")
    return written.amount, written.currencies


def _currency(cell: str | None, signed: tuple[str, ...], default: str | None) -> str:
    named = currencies.meanings(cell)
    if cell and not named:
        raise ValueError(f"The currency {shown(cell)} is not an ISO 4217 code such as USD or EUR")
    possible = tuple(code for code in named if code in signed) if named and signed else named or signed
    if named and not possible:
        raise ValueError(f"The price's sign is not that of the currency {shown(cell or '')}")
    if chosen := default if default in possible or not possible else currencies.likeliest(possible):
        return chosen
    raise ValueError("The currency is not clear. Add a currency column, or --currency")


def _available(cell: str) -> bool:
    if re.fullmatch(r"-?[0-9]{1,12}(?:[.,]0+)?", cell):
        return Decimal(cell.replace(",", ".")) > 0
    if (known := _AVAILABLE.get(_bare(cell.rpartition("/")[2]))) is None:
        raise ValueError(f"The availability {shown(cell)} is not yes, no, in stock, out of stock or a count")
    return known


def _is_now(period: str | None) -> bool:
    if period is None:
        return True
    start, _, end = period.partition("/")
    return _moment(start.strip()) <= datetime.now(UTC) <= _moment(end.strip())


def _moment(cell: str) -> datetime:
    """A time without a zone is local. Of 01/02/2030 nobody can say the month, so it is refused."""
    iso = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", cell).replace(" UTC", "Z")
    if (found := _DAY_FIRST.fullmatch(cell)) and found[2] == ".":
        iso = f"{found[4]}-{found[3]:0>2}-{found[1]:0>2}{found[5]}"
    try:
        return datetime.fromisoformat(iso).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"The time {shown(cell)} is not like 2030-01-31 09:00. Put the year first") from None
