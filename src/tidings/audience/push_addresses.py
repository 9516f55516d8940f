"""Checks the push addresses that callers register. The API imports this, so it loads nothing heavy."""

import re
from base64 import b64decode, b64encode, urlsafe_b64encode

_FCM_TOKEN = re.compile(r"[A-Za-z0-9_:.-]{1,4096}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

POINT_BYTES = 65  # An uncompressed point of P-256.
AUTH_BYTES = 16
# The curve is y² = x³ - 3x + b, modulo p.
_P = 2**256 - 2**224 + 2**192 + 2**96 - 1
_B = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B


def fcm_token(text: str) -> str:
    """A registration token or an installation id. Google promises no length for the first."""
    if not _FCM_TOKEN.fullmatch(text):
        raise ValueError(
            "`token` must be an FCM registration token or installation id: "
            "up to 4096 letters, digits, `_`, `-`, `.` and `:`"
        )
    return text


def onesignal_token(text: str) -> str:
    if not _UUID.fullmatch(text):
        raise ValueError("`token` must be a OneSignal subscription id, which is a UUID")
    return text.lower()


def webpush_keys(p256dh: str, auth: str) -> str:
    """Returns the device's secret: the public key and then the auth secret, as one base64 text."""
    point, secret = from_base64(p256dh), from_base64(auth)
    if len(point) != POINT_BYTES or not _on_curve(point):
        raise ValueError("`keys.p256dh` must be an uncompressed point on the curve P-256, in base64url")
    if len(secret) != AUTH_BYTES:
        raise ValueError(f"`keys.auth` must be {AUTH_BYTES} bytes, in base64url")
    return b64encode(point + secret).decode()


def from_base64(text: str) -> bytes:
    """Takes either alphabet, padded or not, since pages encode keys both ways. Anything else is empty."""
    digits = text.rstrip("=")
    try:
        return b64decode(digits + "=" * (-len(digits) % 4), "-_", validate=True)
    except ValueError:
        return b""


def to_base64url(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def _on_curve(point: bytes) -> bool:
    x, y = int.from_bytes(point[1:33]), int.from_bytes(point[33:])
    return point[0] == 4 and x < _P and y < _P and (y * y - x**3 + 3 * x - _B) % _P == 0
