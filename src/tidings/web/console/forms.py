"""What was typed into a form, and where its error belongs."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

from tidings import inputs
from tidings.errors import Invalid, Malformed

_MAX_FIELDS = 2000


class Fields:
    """A submitted form, or a query."""

    def __init__(self, encoded: bytes = b"") -> None:
        try:
            pairs = parse_qsl(
                encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS
            )
        except ValueError:
            raise Malformed(f"A form must be UTF-8, and have at most {_MAX_FIELDS:,} fields.") from None
        self.pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs]
        if any("\0" in value for _, value in pairs):
            raise Malformed("A field holds a NUL, which is not text.")

    def get(self, name: str) -> str:
        """Trimmed, and empty if it is absent."""
        return self.raw(name).strip()

    def raw(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name]

    def filled(self, *names: str) -> dict[str, Any]:
        """Those of these fields that are not empty, as `Visit.api` takes a body or a query."""
        return {name: value for name in names if (value := self.get(name))}

    def json(self, name: str) -> Any:
        """None if it is empty."""
        try:
            return inputs.decode(self.get(name).encode() or b"null", object)
        except (Invalid, Malformed) as error:
            raise Invalid(f"`{name}`{error.detail.removeprefix('The body')}") from None


class Redraw:
    """Gives a page's fields their values while it is drawn. The form that was submitted gets its own back."""

    def __init__(self, posted: Fields, error: str | None) -> None:
        self._posted = posted
        self._error = error
        self._culprit = _culprit(error or "", (name for name, _ in posted.pairs))
        self._is_posted = False
        self._ids = 0

    def enter(self, form: str | None) -> str:
        self._is_posted = form == self._posted.raw("_form")
        return ""

    def new_id(self) -> str:
        self._ids += 1
        return f"part-{self._ids}"

    def value(self, name: str, default: object) -> object:
        return self._posted.raw(name) if self._is_posted else default

    def values(self, name: str, default: object) -> object:
        return self._posted.all(name) if self._is_posted else default

    def error_of(self, name: str) -> str | None:
        """An error shows once: at its field, or else in its form, or else at the top of the page."""
        is_named = name == self._culprit or (not self._culprit and f"`{name}`" in (self._error or ""))
        return self.error_of_form() if is_named else None

    def error_of_form(self) -> str | None:
        return self.error_left() if self._is_posted else None

    def error_left(self) -> str | None:
        error, self._error = self._error, None
        return error


def _culprit(error: str, names: Iterable[str]) -> str | None:
    """The API names a field in backticks, by a path such as `to.users[0]`, and may go on to a part of it."""
    known = set(names)
    for path in re.findall(r"`([\w.\[\]-]+)`", error):
        steps = re.sub(r"\[[^]]*\]", "", path).split(".")
        for name in (".".join(steps), *reversed(steps)):
            if name in known:
                return name
    return None
