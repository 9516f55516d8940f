"""Postmark's webhooks."""

from typing import Any

from msgspec import Struct

from tidings import inputs
from tidings.errors import Invalid
from tidings.providers import mail_marks
from tidings.providers.bounces import meaning
from tidings.providers.contract import Receipt

# Any other type, such as Blocked or DMARCPolicy, fails this mail and says nothing of the address.
_PRESUMED: dict[str, meaning.Failure] = {
    "HardBounce": "hard_bounce",
    "BadEmailAddress": "hard_bounce",
    "SoftBounce": "soft_bounce",
    "DnsError": "soft_bounce",
}
# Postmark calls these bounces too, but the mail has arrived or is still on its way.
_NO_FAILURE = (
    "Transient",
    "AutoResponder",
    "AddressChange",
    "ChallengeVerification",
    "OpenRelayTest",
    "Subscribe",
    "Unsubscribe",
)


class _Record(Struct, rename="pascal"):
    record_type: str
    type: str | None = None
    email: str | None = None
    recipient: str | None = None
    details: str | None = None
    metadata: dict[str, Any] | None = None


def read_postmark(body: bytes) -> list[Receipt]:
    record = inputs.decode(body, _Record)
    metadata = {key.lower(): value for key, value in (record.metadata or {}).items()}
    delivery = mail_marks.from_header(str(metadata.get(mail_marks.POSTMARK_KEY) or ""))
    recipient = record.email or record.recipient or ""
    receipts = []
    if "SpamComplaint" in (record.record_type, record.type):
        receipts = meaning.complaints(delivery, [recipient])
    elif record.record_type in ("Delivery", "Open"):
        opened = record.record_type == "Open"
        receipts = [Receipt("opened" if opened else "delivered", delivery, meaning.address(recipient))]
    elif record.record_type == "Bounce":
        if record.type is None:
            raise Invalid("`Type` is missing from the Postmark bounce.")
        if record.type not in _NO_FAILURE:
            presumed = _PRESUMED.get(record.type, "failed")
            receipts = [meaning.bounce(delivery, recipient, record.details or record.type, presumed=presumed)]
    return meaning.traceable(receipts)
