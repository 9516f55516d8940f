"""Turns the rows of a CSV file into user records."""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from tidings.audience.models import PreferenceChanges, UserRecord
from tidings.audience.reading import columns, header, text, values
from tidings.audience.reading.cells import MAX_ROW_LENGTH, Splitter
from tidings.audience.reading.rows import BadRow, Rows, shown

_READERS: dict[str, Callable[[str], object]] = {
    "id": values.user_id,
    "email": values.email,
    "phone": values.phone,
    "topics": values.topics,
    "quiet_hours": values.quiet_hours,
}
_FIELD_AT_FAULT = re.compile(r"`(\w+)`")
_UNLIKE_AN_ID = re.compile(r"^\W|[\s,;]")


def read_csv(file: BinaryIO, mapping: str | None) -> Rows:
    """`mapping` is the `?map=` value, such as `Kunde:id,Mail:email`."""
    mapped = columns.parse_map(mapping)
    text.require_utf8(file)
    return _CsvRows(file, header.find(text.lines(file, MAX_ROW_LENGTH), mapped), mapped)


class _CsvRows:
    def __init__(self, file: BinaryIO, found: header.Header, mapping: dict[str, str]) -> None:
        self._file = file
        self._separator = found.separator
        self._header_line = found.last_line
        headers = [cell.strip("\ufeff") for cell in found.cells]
        while headers and not headers[-1]:
            headers.pop()
        uses = columns.assign(headers, mapping) if headers else ["email"]

        self._width = len(uses)
        self._labels = [cell or f"column {at}" for at, cell in enumerate(headers or [""], 1)]
        self._header = [cell.lower() for cell in headers or uses]
        self._position = {use: at for at, use in enumerate(uses) if use != columns.IGNORED}
        self._key_use = "id" if "id" in uses else "email"
        self._data = [(at, use[5:]) for use, at in self._position.items() if use.startswith("data.")]
        self._fields = [
            (at, use, _READERS.get(use, str)) for use, at in self._position.items() if "." not in use
        ]
        self._choices = [
            (at, *use.removeprefix(columns.PREFERENCES).rpartition(".")[::2])
            for use, at in self._position.items()
            if use.startswith(columns.PREFERENCES)
        ]
        parts = [] if "name" in uses else columns.NAME_PARTS
        self._name_parts = [self._position[part] for part in parts if part in uses]
        self.columns = {
            label: f"name, {use}" if at in self._name_parts else use
            for at, (label, use) in enumerate(zip(self._labels, uses, strict=True))
        }

    def __iter__(self) -> Iterator[tuple[int, UserRecord] | BadRow]:
        first_header = self._header[0]
        for row in Splitter(text.lines(self._file, MAX_ROW_LENGTH), self._separator, self._are_rows):
            if isinstance(row, BadRow):
                if row.line > self._header_line:
                    yield row
                continue
            line, last_line, cells = row
            if line <= self._header_line:
                if self._is_user(cells):
                    yield BadRow(line, f"The row stands above the header on line {self._header_line}.")
                continue
            if not any(cells) or (first_header in cells[0].lower() and self._is_header(cells)):
                continue
            try:
                record = self._record(cells)
            except ValueError as error:
                extent = f" Quotes make this row run on to line {last_line}." if last_line > line else ""
                yield BadRow(line, f"{self._explain(str(error), cells)}.{extent}")
            else:
                yield line, record

    def _record(self, cells: list[str]) -> UserRecord:
        if len(cells) != self._width:
            self._fit(cells)
        if "\0" in "".join(cells):
            label = next(label for label, cell in zip(self._labels, cells, strict=True) if "\0" in cell)
            raise ValueError(f"Column {shown(label)} holds a NUL, which is not text. Remove it")

        # Plain loops: this runs for every row, and a comprehension costs a call.
        fields: dict[str, Any] = {}
        for at, field, read in self._fields:
            if cell := cells[at]:
                fields[field] = read(cell)
        if self._key_use not in fields:
            raise ValueError(f"`{self._key_use}` is empty, so the row names no user")
        if self._key_use == "email":
            fields["id"] = fields["email"].lower()
        data = {}
        for at, key in self._data:
            if cell := cells[at]:
                data[key] = cell
        if data:
            fields["data"] = data
            if name := " ".join(map(cells.__getitem__, self._name_parts)).strip():
                fields["name"] = name
        if self._choices:
            fields["preferences"] = self._preferences(cells)
        return UserRecord(**fields)

    def _preferences(self, cells: list[str]) -> PreferenceChanges | None:
        by_category: dict[str, Any] = {}
        for at, category, channel in self._choices:
            if cell := cells[at]:
                try:
                    by_category.setdefault(category, {})[channel] = values.choice(cell)
                except ValueError as error:
                    raise ValueError(
                        f"Column {shown(self._labels[at])} holds {shown(cell)}: {error}"
                    ) from None
        if not by_category:
            return None
        return PreferenceChanges(channels=by_category.pop("", {}), categories=by_category)

    def _fit(self, cells: list[str]) -> None:
        """Brings the row to the header's width, where no more than empty cells come or go."""
        if extra := next(filter(None, cells[self._width :]), None):
            raise ValueError(
                f"The row has more cells than the header: {shown(extra)} comes after the last column, "
                f"{shown(self._labels[-1])}. Put quotes around a cell that holds {shown(self._separator)}"
            )
        # Almost any text is a valid id, so a footer would become a user.
        if len(cells) == 1 and self._position.get("id") == 0 and _UNLIKE_AN_ID.search(cells[0]):
            raise ValueError(
                f"The row is one cell, {shown(cells[0])}, but the header has {self._width}, "
                f"separated by {shown(self._separator)}"
            )
        cells[self._width :] = []
        cells += [""] * (self._width - len(cells))

    def _explain(self, problem: str, cells: list[str]) -> str:
        """Adds the column and its value to a message that begins with a field."""
        field = match[1] if (match := _FIELD_AT_FAULT.match(problem)) else ""
        at = self._position.get(self._key_use if field == "id" else field)
        if field == "name" and self._name_parts:
            at = max(self._name_parts, key=lambda part: (not cells[part].isprintable(), len(cells[part])))
        elif field == "data":
            at = max((at for at, _ in self._data), key=lambda at: len(cells[at]))
        if at is None:
            return problem
        value = f" holds {shown(cells[at])}" if cells[at] else ""
        return f"Column {shown(self._labels[at])}{value}: {problem}"

    def _is_header(self, cells: list[str]) -> bool:
        # Where two exports were joined, the second one's BOM stands before its first quote.
        bare = [cell.lstrip("\ufeff").strip('"').lower() for cell in cells]
        return bare[: self._width] == self._header

    def _is_user(self, cells: list[str]) -> bool:
        at = self._position.get("email")
        if at is None or len(cells) < self._width or any(cells[self._width :]):
            return False
        return values.is_address(cells[at])

    def _are_rows(self, lines: list[str]) -> bool:
        """Tells two stray quotes, with rows between them, from a cell that has line breaks."""
        rows = [[cell.strip(' "') for cell in line.split(self._separator)] for line in lines if line]
        if "email" in self._position:
            # One of the addresses is the row's own.
            return sum(map(self._is_user, rows)) > 1
        if any(len(cells) != self._width for cells in rows):
            return False
        # With two columns, one comma in a postal address gives a line the header's width.
        return self._width > 2 or all(any(map(str.isdigit, cells[self._position["id"]])) for cells in rows)
