"""Finds the separator and the header among the first lines of a CSV file."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from tidings.audience.reading import columns, values
from tidings.audience.reading.cells import MAX_ROW_LENGTH, Row, Splitter
from tidings.audience.reading.rows import BadRow
from tidings.errors import Invalid, Malformed, TidingsError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 200
_SEPARATOR_LINE = re.compile(r'\s*"?sep=([^\w" ])"?[\s,;|]*', re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\[\s*)?(?:\{\s*(?:"|$))')


class Header(NamedTuple):
    separator: str
    cells: list[str]
    last_line: int


def find(lines: Iterable[str], mapping: dict[str, str]) -> Header:
    head = _head(lines)
    if _JSON.match("\n".join(head[:2])):
        raise Invalid("The file is JSON, not CSV. Send a user a line, as application/x-ndjson.")
    separators = _SEPARATORS
    for at, line in enumerate(head):
        if declared := _SEPARATOR_LINE.fullmatch(line):
            separators, head[at] = declared[1], ""
            break
    tables = {separator: _filled_rows(head, separator) for separator in separators}

    found = [header for separator, rows in tables.items() if (header := _named(separator, rows, mapping))]
    if found:
        header = max(found, key=lambda header: (_filled(header.cells), len(header.cells)))
        if "\0" in "".join(header.cells):
            raise _holds_nul(header.last_line)
        return header
    if not mapping and (bare_list := _bare_addresses(tables)):
        return bare_list
    raise _why_not(head, tables, mapping)


def _head(lines: Iterable[str]) -> list[str]:
    head: list[str] = []
    length = 0
    for line in islice(lines, _LINES_SEARCHED):
        head.append(line)
        length += len(line)
        if length > 2 * MAX_ROW_LENGTH:
            break
    return head


def _filled_rows(head: list[str], separator: str) -> list[Row]:
    return [row for row in Splitter(head, separator) if not isinstance(row, BadRow) and any(row[2])]


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _named(separator: str, rows: list[Row], mapping: dict[str, str]) -> Header | None:
    """The first row that names an id or email column, unless a wider one shows that it was only a title."""
    best: Header | None = None
    for _, last_line, cells in rows:
        if any(map(values.is_address, cells)):
            if best:
                break
        elif (not best or _filled(cells) > _filled(best.cells)) and columns.names_a_user(cells, mapping):
            best = Header(separator, cells, last_line)
    return best


def _bare_addresses(tables: dict[str, list[Row]]) -> Header | None:
    """A single column that is mostly addresses needs no header."""
    for separator, rows in tables.items():
        start = next((at for at, row in enumerate(rows) if "@" in "".join(row[2])), len(rows))
        body = rows[start:]
        addresses = sum(_filled(cells) == 1 and values.is_address(cells[0]) for _, _, cells in body)
        if addresses and addresses * 2 >= len(body):
            return Header(separator, [], body[0][0] - 1)
    return None


def _why_not(head: list[str], tables: dict[str, list[Row]], mapping: dict[str, str]) -> TidingsError:
    for number, line in enumerate(head, 1):
        if len(line) > MAX_ROW_LENGTH:
            return Invalid(f"Line {number} is too long for a header. Check that the file is CSV.")
    rows = [row for table in tables.values() for row in table]
    if not rows:
        if '"' in "".join(head):
            return Invalid('A quote (") in the header is not closed. Close it or remove it.')
        return Invalid("The file has no header. Begin it with a line such as: email,name")
    line_number, _, cells = max(rows, key=lambda row: (_filled(row[2]), -row[0]))
    if "\0" in "".join(cells):
        return _holds_nul(line_number)
    if any(map(values.is_address, cells)):
        above = [row for row in rows if row[0] < line_number and not any(map(values.is_address, row[2]))]
        widest = max((row[2] for row in above), key=_filled, default=[])
        if _filled(widest) < 2:
            return Invalid(
                f"No header with an id or email column stands above the users on line {line_number}. "
                "Add one, such as: email,name"
            )
        cells = widest
    columns.require_mapped(cells, mapping)
    return columns.no_user_column(cells)


def _holds_nul(line: int) -> Malformed:
    return Malformed(f"Line {line} holds NUL bytes, so the file is not UTF-8 text. Save it as UTF-8.")
