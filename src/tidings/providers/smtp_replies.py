"""What an SMTP refusal means. The command and the enhanced status code decide; 550 alone proves nothing."""

import re
from typing import Literal

from tidings.providers.contract import Outcome, Verdict

Command = Literal["MAIL", "RCPT", "DATA"]

_ENHANCED = re.compile(r"[245]\.\d{1,3}\.\d{1,3}\b")
DEAD = {
    "5.1.1": "no such mailbox",
    "5.1.2": "no such domain",
    "5.1.3": "the address is malformed",
    "5.1.6": "the mailbox has moved",
    "5.1.10": "the address takes no mail",
}
REFUSED = {
    "5.2.1": "the mailbox is disabled",
    "5.2.2": "the mailbox is full",
    "5.2.3": "the message is too large",
    "5.3.4": "the message is too large",
}
SOFT_BOUNCES = ("5.2.1", "5.2.2")
_BAD_SENDER = ("5.1.7", "5.1.8")
_MAX_QUOTED = 120


def classify(command: Command, code: int, text: str, *, own_sender: bool) -> Outcome:
    """`own_sender` is whether the mail is from the provider's `from`, rather than one that a caller chose."""
    status = match[0] if (match := _ENHANCED.match(text)) else ""
    said = " ".join(filter(None, ("SMTP", str(code), status, "at", command)))
    quoted = f"{said}: {quotable(text.removeprefix(status))}".removesuffix(": ")
    # RFC 5321 asks clients to read a 552 for too many recipients as a 452.
    if not 500 <= code < 600 or (command == "RCPT" and code == 552 and status in ("", "5.5.3")):
        return Outcome(Verdict.RETRY, quoted, personal=command == "RCPT" and code // 100 == 4 and code != 421)
    if code in (530, 535):  # Some servers ask for the sign-in only once they see a recipient.
        return Outcome(Verdict.MISCONFIGURED, quoted)
    if command == "RCPT" and status in DEAD:
        return Outcome(Verdict.GONE, f"{said}: {DEAD[status]}")
    if status in REFUSED:
        soft_bounce = command == "RCPT" and status in SOFT_BOUNCES
        return Outcome(Verdict.REJECTED, f"{said}: {REFUSED[status]}", soft_bounce=soft_bounce)
    if (code == 552 and not status.startswith("5.7.")) or status.startswith("5.6."):
        return Outcome(Verdict.REJECTED, quoted)
    if command == "MAIL" or status in _BAD_SENDER:
        # One caller's `from` must not stop everyone's mail.
        return Outcome(Verdict.MISCONFIGURED if own_sender else Verdict.SUSPECT, quoted)
    if status.startswith("5.7."):
        return Outcome(Verdict.SUSPECT, quoted)
    return Outcome(Verdict.REJECTED, quoted)


def quotable(text: str) -> str:
    """The server's own words, less any address or URL."""
    words = (word for word in text.split() if word.isprintable() and "@" not in word and "://" not in word)
    return " ".join(words)[:_MAX_QUOTED]
