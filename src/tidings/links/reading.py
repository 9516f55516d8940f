"""Reads the CSV exports of Shlink, YOURLS, Bitly and Tidings, by the names of their columns."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

from tidings.audience.reading import text
from tidings.audience.reading.cells import MAX_ROW_LENGTH, Splitter
from tidings.audience.reading.rows import BadRow, shown
from tidings.errors import Invalid
from tidings.links import aliases, dates, targets
from tidings.links.store import MAX_TITLE_BYTES

# For each use, the names in order of preference: lower case, letters only.
_NAMES = {
    "url": "longurl originalurl destinationurl destination targeturl target longlink url",
    "alias": "alias shortcode keyword slug backhalf source",
    "short_url": "shorturl bitlink shortlink link",
    "custom_urls": "custombitlinks custombitlink customlinks customlink",
    "title": "title",
    "created_at": "createdat datecreated created creationdate createddate createdutc timestamp date",
    "expires_at": "expiresat validuntil expirationdate expires",
    "clicks": "clicks visits visitscount hits totalclicks engagements totalengagements userclicks",
}
_NAMING = ("alias", "short_url", "custom_urls")
_LINES_SEARCHED = 50
_COUNT = re.compile(r"([0-9]{1,3}(?:[,.'\s][0-9]{3}){1,4}|[0-9]{1,15})(?:[.,]00?)?")
_EXPONENT = re.compile(r"[0-9](?:\.[0-9]{1,15})?[eE]\+0?[0-9]")
_SHORT_URL = re.compile(r"(?:https?://)?[^/]+/(?:[^?#]*/)?([^/?#]+)/?(?:[?#].*)?", re.IGNORECASE)
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# The apostrophe that an export puts before what a spreadsheet would run.
_GUARDED = re.compile(r"^'(?= *[-=+@'])")


class Record(NamedTuple):
    line: int
    # Bitly gives a link its own alias and any number of custom ones.
    aliases: list[str]
    url: str
    title: str | None
    created_at: int | None
    expires_at: int | None
    clicks: int


class Export:
    """A fault of the whole file raises at once. A fault of one row is yielded as a `BadRow`."""

    def __init__(self, file: BinaryIO, date_order: dates.Order | None) -> None:
        text.require_utf8(file)
        self._file, self._date_order = file, date_order
        self._separator, self._header_line, self._header = _find_header(file)
        self._places = _places(self._header)
        uses = {place: use for use, place in self._places.items()}
        self.columns = {name: uses.get(place, "ignored") for place, name in enumerate(self._header) if name}

    def __iter__(self) -> Iterator[Record | BadRow]:
        for row in Splitter(text.lines(self._file, MAX_ROW_LENGTH), self._separator):
            if isinstance(row, BadRow):
                if row.line > self._header_line:
                    yield row
            elif row[0] > self._header_line and any(cells := row[2]) and not self._repeats_header(cells):
                try:
                    yield self._record(row[0], cells)
                except ValueError as error:
                    yield BadRow(row[0], f"{error}.")

    def _repeats_header(self, cells: list[str]) -> bool:
        place = self._places["url"]
        return place < len(cells) and _key(cells[place]) == _key(self._header[place])

    def _record(self, line: int, cells: list[str]) -> Record:
        if any(cells[len(self._header) :]):
            raise ValueError(
                f"The row has more cells than the header. Quote each cell that holds {shown(self._separator)}"
            )
        cell = dict.fromkeys(_NAMES, "") | {
            use: _GUARDED.sub("", cells[place]) for use, place in self._places.items() if place < len(cells)
        }
        url = targets.normalise(cell["url"])
        names = [cell["alias"] or _alias_in(cell["short_url"])] if cell["alias"] or cell["short_url"] else []
        names += map(_alias_in, re.findall(r"[^\s,;|\[\]\"']+", cell["custom_urls"]))
        if not names:
            raise ValueError("The row has no alias")
        for name in names:
            try:
                aliases.check(name, imported=True)
            except ValueError as error:
                raise ValueError(f"{shown(name)}: {error}") from None
        title = _BLANKS.sub(" ", cell["title"].encode()[:MAX_TITLE_BYTES].decode(errors="ignore")).strip()
        created_at, expires_at = (self._time(use, cell[use]) for use in ("created_at", "expires_at"))
        clicks = self._count(cell["clicks"])
        return Record(line, list(dict.fromkeys(names)), url, title or None, created_at, expires_at, clicks)

    def _time(self, use: str, cell: str) -> int | None:
        try:
            return dates.parse(cell, self._date_order)
        except ValueError as error:
            raise ValueError(f"{self._holding(use, cell)}, {error}") from None

    def _count(self, cell: str) -> int:
        if cell.lower() in dates.EMPTY:
            return 0
        if _EXPONENT.fullmatch(cell):
            return round(float(cell))
        if not (found := _COUNT.fullmatch(cell)):
            raise ValueError(f"{self._holding('clicks', cell)}, which is not a count")
        return int(re.sub(r"\D", "", found[1]))

    def _holding(self, use: str, cell: str) -> str:
        return f"Column {shown(self._header[self._places[use]])} holds {shown(cell)}"


def _find_header(file: BinaryIO) -> tuple[str, int, list[str]]:
    head = list(islice(text.lines(file, MAX_ROW_LENGTH), _LINES_SEARCHED))
    for separator in ",;\t|":
        for row in Splitter(head, separator):
            if not isinstance(row, BadRow) and "url" in (found := _places(row[2])) and found.keys() & _NAMING:
                return separator, row[1], row[2]
    raise Invalid(
        "The file has no header that names a target and an alias. Export it from Shlink, YOURLS or Bitly "
        "with its header, or begin it with the line: alias,url"
    )


def _places(header: list[str]) -> dict[str, int]:
    keys = [_key(name) for name in header]
    places = {}
    for use, names in _NAMES.items():
        if name := next((name for name in names.split() if name in keys), None):
            places[use] = keys.index(name)
    return places


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name[:100].lower())


def _alias_in(short_url: str) -> str:
    """The last part of its path, since YOURLS is often served from a folder."""
    found = _SHORT_URL.fullmatch(short_url[:2000])
    return unquote(found[1]) if found else short_url
