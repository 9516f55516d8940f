"""Verifies what Twilio posts back, statuses and incoming messages alike, and turns it into receipts."""

import hmac
import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlsplit

from tidings.errors import Forbidden
from tidings.providers import twilio_errors
from tidings.providers.contract import Receipt, Verdict

_DIGESTS = {"HMAC_SHA1": "sha1", "HMAC_SHA256": "sha256"}
_MAX_FIELDS = 500
_AUTHORITY = re.compile(r"(https?)://(\[[^\]]*\]|[^/:?]*)(:[0-9]+)?(.*)", re.DOTALL)
_STOP_WORDS = {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "OPTOUT", "REVOKE"}
_START_WORDS = {"START", "UNSTOP", "YES"}
_FORGED = (
    "X-Twilio-Signature is missing or wrong. Check the provider's `auth_token` or `shared_key`, "
    "and that `public_url` is the address that Twilio calls."
)


def read(
    url: str, headers: Mapping[str, str], body: bytes, *, auth_token: str | None, shared_key: str | None
) -> list[Receipt]:
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise Forbidden(_FORGED) from None
    key, algorithm = auth_token, "HMAC_SHA1"
    if settings := headers.get("x-twilio-webhooks-signature-settings"):
        named = re.search(r"(?:^|,)\s*algorithm\s*=\s*([^,\s]+)", settings)
        key, algorithm = shared_key, named[1].upper() if named else algorithm
    digest = _DIGESTS.get(algorithm)
    if not (key and digest and _is_signed(url, pairs, headers.get("x-twilio-signature", ""), key, digest)):
        raise Forbidden(_FORGED)

    fields = dict(pairs)
    status = fields.get("MessageStatus") or fields.get("SmsStatus", "")
    if status in ("received", ""):
        return _of_incoming(fields)
    delivery = dict(parse_qsl(urlsplit(url).query)).get("delivery")
    receipts = _of_status(status, fields.get("ErrorCode", ""), delivery, _number(fields.get("To", "")))
    return [receipt for receipt in receipts if receipt.delivery or receipt.address]


def _is_signed(url: str, pairs: list[tuple[str, str]], signature: str, key: str, digest: str) -> bool:
    parts = _AUTHORITY.fullmatch(url)
    if parts is None:
        return False
    scheme, host, port, rest = parts.groups()
    fields = "".join(name + value for name, value in sorted(set(pairs)))
    # Twilio signs the URL sometimes with its port and sometimes without.
    for spelling in ("", port or (":443" if scheme == "https" else ":80")):
        signed = f"{scheme}://{host}{spelling}{rest}{fields}".encode(errors="replace")
        expected = b64encode(hmac.digest(key.encode(), signed, digest))
        if hmac.compare_digest(expected, signature.encode(errors="replace")):
            return True
    return False


def _of_incoming(fields: dict[str, str]) -> list[Receipt]:
    # With Advanced Opt-Out, Twilio names the type, and the words may be the operator's own.
    word = (fields.get("OptOutType") or fields.get("Body", "")).strip().rstrip(".!").upper()
    address = _number(fields.get("From", ""))
    if address and word in _STOP_WORDS:
        return [Receipt("stop", address=address, reason="The recipient replied STOP")]
    if address and word in _START_WORDS:
        return [Receipt("start", address=address, reason="The recipient replied START")]
    return []


def _of_status(status: str, error: str, delivery: str | None, address: str | None) -> list[Receipt]:
    if status in ("delivered", "read"):
        return [Receipt("delivered" if status == "delivered" else "opened", delivery, address)]
    if status not in ("undelivered", "failed", "canceled"):
        return []
    if not re.fullmatch(r"[0-9]{1,6}", error):
        return [Receipt("failed", delivery, address, f"Twilio status {status}")]
    verdict, reason = twilio_errors.explain(int(error))
    if verdict is Verdict.GONE:
        return [Receipt("hard_bounce", delivery, address, reason)]
    if int(error) in twilio_errors.SOFT_BOUNCES:
        return [Receipt("soft_bounce", delivery, address, reason)]
    failed = Receipt("failed", delivery, address, reason)
    # A messaging service takes the message first, and finds the opt-out afterwards.
    return [failed, Receipt("stop", delivery, address, reason)] if verdict is Verdict.OPTED_OUT else [failed]


def _number(text: str) -> str | None:
    return text if re.fullmatch(r"\+[0-9]{5,15}", text) else None
