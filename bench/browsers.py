"""Web Push subscriptions with real keys, and reading a push as its browser would. The peer imports it too."""

import json
from base64 import urlsafe_b64encode
from functools import cache
from hashlib import sha256

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from bench import workload
from bench.checks import Failed, require_equal

# Neither sender keeps anything by key: each parses the point and agrees a secret for every push.
_KEY_PAIRS = 4999
_SALT = slice(0, 16)
_SENDER_KEY = slice(21, 86)


def subscription(origin: str, tag: str, user: int) -> dict[str, object]:
    return {
        "endpoint": f"{origin}/push/~{tag}~/{workload.recipient_suffix(user)}",
        "keys": {"p256dh": _key_pair(user % _KEY_PAIRS)[1], "auth": _base64url(_auth(user))},
    }


def require_readable(tag: str, pushes: dict[int, bytes]) -> None:
    """Each decrypts to the message with its recipient's keys, and has a salt and sender's key of its own."""
    expected = workload.content(tag)
    for user, body in pushes.items():
        try:
            plain = http_ece.decrypt(
                body, private_key=_key_pair(user % _KEY_PAIRS)[0], auth_secret=_auth(user)
            )
        except http_ece.ECEException as error:
            raise Failed(f"User {user} cannot decrypt their push: {error.message}") from None
        push = json.loads(plain)
        require_equal(f"The push to user {user}", {key: push.get(key) for key in expected}, expected)
    for name, part in (("salts", _SALT), ("sender's keys", _SENDER_KEY)):
        require_equal(f"Distinct {name}", len({body[part] for body in pushes.values()}), len(pushes))


@cache
def _key_pair(number: int) -> tuple[ec.EllipticCurvePrivateKey, str]:
    key = ec.derive_private_key(int.from_bytes(sha256(b"key %d" % number).digest()[:31]), ec.SECP256R1())
    return key, _base64url(key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


def _auth(user: int) -> bytes:
    return sha256(b"auth %d" % user).digest()[:16]


def _base64url(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()
