"""The path of a recipient's own link. It holds who they are, so nothing is stored for them.

It is a number in base 62: the fields, then a tag that proves them. The tag also keys a mask over the fields,
so that a link does not show how many users or links there are.
"""

import string
from hashlib import blake2s
from typing import NamedTuple

from tidings.signing import Signer

DIGITS = string.digits + string.ascii_letters

_VALUES = {digit: value for value, digit in enumerate(DIGITS)}
_TAG_BITS = 48
_WIDTH_BITS = 6
_CHANNEL_BITS = 3
_SHORTEST, _LONGEST = 10, 32


class Token(NamedTuple):
    link: int
    channel: int
    # Negative for a bare address.
    user: int


class Tokens:
    def __init__(self, signer: Signer) -> None:
        self._tagging = blake2s(key=signer.digest("tracked link", b"tag"), digest_size=_TAG_BITS // 8)
        self._masking = blake2s(key=signer.digest("tracked link", b"mask"))

    def make(self, link: int, channel: int, user: int) -> str:
        width = link.bit_length()
        recipient = (abs(user) << 1 | (user < 0)) << _CHANNEL_BITS | channel
        fields = (recipient << width | link) << _WIDTH_BITS | width
        tag = _keyed(self._tagging, fields)
        number, text = self._masked(fields, tag) << _TAG_BITS | tag, ""
        while number:
            number, digit = divmod(number, 62)
            text = DIGITS[digit] + text
        return text

    def read(self, text: str) -> Token | None:
        """None unless this install made it."""
        if not (_SHORTEST <= len(text) <= _LONGEST and text.isascii() and text.isalnum()) or text[0] == "0":
            return None
        number = 0
        for digit in text:
            number = number * 62 + _VALUES[digit]
        masked, tag = divmod(number, 1 << _TAG_BITS)
        fields = self._masked(masked, tag)
        if _keyed(self._tagging, fields) != tag:
            return None
        rest, width = divmod(fields, 1 << _WIDTH_BITS)
        recipient, link = divmod(rest, 1 << width)
        user, channel = divmod(recipient, 1 << _CHANNEL_BITS)
        return Token(link, channel, -(user >> 1) if user & 1 else user >> 1)

    def _masked(self, fields: int, tag: int) -> int:
        """The top bit stays, so the length does, and masking again undoes it."""
        return fields ^ _keyed(self._masking, tag) % (1 << fields.bit_length() - 1)


def _keyed(keyed: blake2s, number: int) -> int:
    own = keyed.copy()
    own.update(number.to_bytes(24))
    return int.from_bytes(own.digest())
