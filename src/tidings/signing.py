"""Everything that depends on the install's secret: sealed tokens and keyed hashes."""

import base64
import hmac
from typing import TypeVar

import msgspec

T = TypeVar("T")

_TAG_BYTES = 16


class Signer:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    def digest(self, purpose: str, value: bytes) -> bytes:
        return hmac.digest(self._secret, purpose.encode() + b"\0" + value, "sha256")

    def seal(self, purpose: str, value: object) -> str:
        """A URL-safe token that anyone can read and only this install can make."""
        return self._token(purpose, msgspec.msgpack.encode(value))

    def unseal(self, purpose: str, token: str, shape: type[T]) -> T | None:
        """None unless `token` is exactly what `seal` made for this purpose."""
        try:
            packed = base64.urlsafe_b64decode(token + "==")[_TAG_BYTES:]
            # Nothing is parsed until it is known to be ours.
            if hmac.compare_digest(self._token(purpose, packed), token):
                return msgspec.msgpack.decode(packed, type=shape)
        except ValueError:
            pass
        return None

    def address_key(self, address: str) -> int:
        """Stands for an address where the address itself must not be kept."""
        return int.from_bytes(self.digest("address", address.lower().encode())[:8], signed=True)

    def _token(self, purpose: str, packed: bytes) -> str:
        tag = self.digest(purpose, packed)[:_TAG_BYTES]
        return base64.urlsafe_b64encode(tag + packed).decode().rstrip("=")
