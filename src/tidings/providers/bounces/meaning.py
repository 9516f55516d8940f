"""What a report means, whoever carried it."""

import re
from typing import Literal

from tidings import inputs
from tidings.providers import smtp_replies
from tidings.providers.contract import Receipt

Failure = Literal["failed", "soft_bounce", "hard_bounce"]

# Not a piece of an IP address. A last part of 0 says nothing definite, unless the middle one is policy.
_STATUS = re.compile(r"(?<![\w.])[45]\.(?:[1-7]\.[1-9]\d{0,2}|[67]\.0)(?!\.?\d)")
_ANY_TEMPORARY = re.compile(r"4\.\d\.\d+")
_ABOUT_THE_SENDER = re.compile(r"MAIL FROM|sender (?:address|verif)", re.IGNORECASE)
# Disabled, full, no route to the domain, and tried for too long.
_MAY_PASS = (*smtp_replies.SOFT_BOUNCES, "5.4.4", "5.4.7")
_NOT_COMPLAINTS = ("not-spam", "auth-failure", "virus")


def address(text: str) -> str | None:
    """None for what is no address, such as one that the reporter blanked out."""
    try:
        return inputs.email("address", text.strip().strip("<>"))
    except ValueError:
        return None


def bounce(
    delivery: str | None, recipient: str, diagnostic: str, status: str = "", *, presumed: Failure = "failed"
) -> Receipt:
    """The enhanced status code decides, as it does for an SMTP reply. Without one, `presumed` stands."""
    # The refusing server's own code comes first: `status` is only the reporter's summary of it.
    found = _STATUS.search(diagnostic) or _STATUS.search(status) or _ANY_TEMPORARY.match(status)
    code = found[0] if found else ""
    event: Failure
    if _ABOUT_THE_SENDER.search(diagnostic):
        event = "failed"
    elif not code:
        event = presumed
    elif code in smtp_replies.DEAD:
        event = "hard_bounce"
    elif code in _MAY_PASS or (code.startswith("4.") and not code.startswith("4.7.")):
        event = "soft_bounce"
    else:
        event = "failed"
    known = None if event == "failed" else (smtp_replies.DEAD | smtp_replies.REFUSED).get(code)
    words = known or smtp_replies.quotable(
        diagnostic[found.end() :] if found and code in diagnostic else diagnostic
    )
    reason = f"Bounced {code}".rstrip() + (f": {words}" if words else "")
    return Receipt(event, delivery, address(recipient), reason)


def complaints(delivery: str | None, recipients: list[str], feedback_type: str = "abuse") -> list[Receipt]:
    if feedback_type.strip().lower() in _NOT_COMPLAINTS:
        return []
    reason = "The recipient reported the mail as spam"
    return [Receipt("complaint", delivery, address(each), reason) for each in recipients or [""]]


def traceable(receipts: list[Receipt]) -> list[Receipt]:
    return [receipt for receipt in receipts if receipt.delivery or receipt.address]
