"""Counts the segments of an SMS, which is what a carrier bills, and fits a message into so many."""

from tidings.providers.text import cut, utf16_units

# Twilio's limit, however many segments that makes.
MAX_LENGTH = 1600

# GSM 03.38. Each of the extension table takes two septets.
_EXTENSION = frozenset("\f^{}\\[~]|€")
_GSM = _EXTENSION | frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
# The single character is not in GSM-7, so it would more than halve the room.
_ELLIPSIS = "..."


def segments(text: str) -> int:
    if _GSM.issuperset(text):
        widths, alone, among_others = [1 + (character in _EXTENSION) for character in text], 160, 153
    else:
        widths, alone, among_others = [1 + (character > "\uffff") for character in text], 70, 67
    if sum(widths) <= alone:
        return 1
    count, used = 1, 0
    for width in widths:
        # An escape or surrogate pair is never split between segments.
        if used + width > among_others:
            count, used = count + 1, 0
        used += width
    return count


def fit(words: str, url: str, max_segments: int) -> str:
    """The words, cut to leave room for the URL. One that cannot fit even alone is left out whole."""

    def size(text: str) -> int:
        return utf16_units(text) if segments(text) <= max_segments else MAX_LENGTH + 1

    if size(url) > MAX_LENGTH:
        url = ""
    ending = f"\n{url}" if url else ""
    start = cut(words, MAX_LENGTH, lambda text: size(text + ending), _ELLIPSIS)
    return start + ending if start else url
