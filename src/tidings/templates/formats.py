"""Plurals, numbers, money and dates in the reader's locale and zone.

Each takes text, and gives the same for the same `Audience`, so a large send works it out only once.
Babel is imported on first use.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation, localcontext
from functools import lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from tidings.templates.failures import RenderError
from tidings.templates.values import Audience, rendering, spend

if TYPE_CHECKING:
    from babel import Locale

_MAX_DIGITS = 20
_MAX_TEXT = 1000
_STEPS_A_FORMAT = 40
# As seconds this would be past the year 5000.
_MILLISECONDS_FROM = 10**11
_UNIX_TIME = re.compile(r"-?\d{9,15}(?:\.\d+)?", re.ASCII)
_CURRENCY = re.compile(r"[A-Za-z]{3}")
_RIGHT_TO_LEFT = frozenset({"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"})


def direction(language: str | None) -> str:
    return "rtl" if (language or "").lower().replace("_", "-").partition("-")[0] in _RIGHT_TO_LEFT else "ltr"


@lru_cache(maxsize=1024)
def locale_of(tag: str | None) -> "Locale":
    """The nearest that CLDR has."""
    from babel import Locale, UnknownLocaleError

    parts = re.split("[-_]", tag) if tag else []
    while parts:
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse("_".join(parts))
        parts.pop()
    return Locale("en")


def _decimal(text: str, name: str) -> Decimal:
    with suppress(InvalidOperation):
        value = Decimal(text)
        if value.is_finite() and abs(value.adjusted()) <= _MAX_DIGITS:
            return value
    raise RenderError(f"`{name}` needs a number, such as 1234.5")


def _plural(
    audience: Audience, value: str, one: str | None = None, other: str | None = None, **forms: str | None
) -> str:
    if other is None or not forms.keys() <= {"zero", "two", "few", "many"}:
        raise RenderError("`plural` needs `other`, and may have `zero`, `one`, `two`, `few` and `many`")
    count = _decimal(value, "plural")
    if count == count.to_integral_value():
        count = Decimal(int(count))  # It is shown as 1, so it is not the 1.0 of "1.0 stars".
    # Russian rules on English words would give "21 item". Text of no stated language is taken
    # for English, unless it has forms that English lacks.
    language = audience.language or (audience.locale if forms.keys() - {"zero"} else None)
    category = "zero" if count == 0 and "zero" in forms else locale_of(language).plural_form(count)
    form = one if category == "one" else forms.get(category)
    return (other if form is None else form).replace("#", _number(audience, value))


def _number(audience: Audience, value: str, digits: str | None = None) -> str:
    from babel.numbers import format_decimal, parse_pattern

    locale = locale_of(audience.locale)
    pattern = parse_pattern(locale.decimal_formats[None].pattern)
    if digits is not None:
        if not digits.isdecimal() or int(digits) > _MAX_DIGITS:
            raise RenderError(f"`number` takes from 0 to {_MAX_DIGITS} digits")
        pattern.frac_prec = int(digits), int(digits)
    return format_decimal(_decimal(value, "number"), pattern, locale)


def _percent(audience: Audience, value: str) -> str:
    from babel.numbers import format_percent

    return format_percent(_decimal(value, "percent"), locale=locale_of(audience.locale))


def _money(audience: Audience, value: str, currency: str = "") -> str:
    from babel.numbers import format_currency

    if not _CURRENCY.fullmatch(currency):
        raise RenderError('`money` needs a currency, as in money("EUR")')
    return format_currency(_decimal(value, "money"), currency.upper(), locale=locale_of(audience.locale))


def _moment(audience: Audience, text: str) -> datetime:
    """A date, or a time with no offset, is the same everywhere, so it stays as it is written."""
    zone = ZoneInfo(audience.timezone) if audience.timezone else UTC
    try:
        if _UNIX_TIME.fullmatch(text):
            number = float(text)
            return datetime.fromtimestamp(
                number / 1000 if abs(number) >= _MILLISECONDS_FROM else number, zone
            )
        moment = datetime.fromisoformat(text.upper())
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    except (ValueError, OverflowError):
        raise RenderError("a date must be like 2027-03-01, 2027-03-01T09:30:00Z, or a Unix time") from None


def _date(audience: Audience, value: str, format: str = "medium") -> str:
    from babel.dates import format_date

    day: date = _moment(audience, value).date()
    return format_date(day, format, locale_of(audience.locale))


def _time(audience: Audience, value: str, format: str = "short") -> str:
    from babel.dates import format_time

    return format_time(_moment(audience, value), format, locale=locale_of(audience.locale))


def _datetime(audience: Audience, value: str, format: str | None = None) -> str:
    from babel.dates import format_datetime, get_datetime_format

    locale = locale_of(audience.locale)
    if format is not None:
        return format_datetime(_moment(audience, value), format, locale=locale)
    # CLDR's medium time has seconds, which a notification has no use for.
    joining = str(get_datetime_format("medium", locale)).replace("'", "")
    return joining.format(_time(audience, value), _date(audience, value))


def _as_filter(name: str, format: Callable[..., str]) -> Callable[..., str]:
    @lru_cache(maxsize=1024)
    def cached(audience: Audience, value: object, *arguments: object, **options: object) -> str:
        texts = [str(value), *map(str, arguments)]
        named = {option: str(text) for option, text in options.items()}
        if any(len(text) > _MAX_TEXT for text in (*texts, *named.values())):
            raise RenderError(f"`{name}` takes text of at most {_MAX_TEXT:,} characters")
        if any(option.startswith("%") for option in (*texts[1:], *named.values())) and format in _CALENDAR:
            raise RenderError(f'`{name}` takes a style such as "long", or a CLDR pattern such as "d MMM y"')
        with localcontext(prec=3 * _MAX_DIGITS, rounding=ROUND_HALF_UP):
            return format(audience, *texts, **named)

    def apply(value: object, *arguments: object, **options: object) -> str:
        spend(_STEPS_A_FORMAT)
        try:
            return "" if value == "" else cached(rendering.audience, value, *arguments, **options)
        except RenderError:
            if rendering.lenient:
                return ""
            raise

    return apply


_CALENDAR = (_date, _time, _datetime)
FILTERS = {
    (name := format.__name__.lstrip("_")): _as_filter(name, format)
    for format in (_plural, _number, _percent, _money, *_CALENDAR)
}
