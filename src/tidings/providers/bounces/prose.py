"""Bounces written for people: those of Exim, qmail, Gmail and Exchange that lack a status part."""

import re

_RETURNED_MAIL = re.compile(
    r"^(?:-+ ?(?:This is a copy of|Below this line is|Enclosed (?:is|are)|Original message)|"
    r"Original message headers:).*\n",
    re.IGNORECASE | re.MULTILINE,
)
_QMAIL = re.compile(r"This is the qmail-send program")
_QMAIL_RECIPIENT = re.compile(r"^<(\S+)>:[ \t]*$", re.MULTILINE)
_EXCHANGE = re.compile(r"Delivery has failed to these recipients or (?:groups|distribution lists):")
# In its part for administrators, an address alone on a line comes before each server's answer.
_EXCHANGE_RECIPIENT = re.compile(r"^([^\s@<>]+@[^\s@<>]+)[ \t]*$", re.MULTILINE)


def split(text: str) -> tuple[str, str]:
    """The server's notice, and the mail that it quotes, whose words must decide nothing."""
    notice, *returned = _RETURNED_MAIL.split(text.replace("\r\n", "\n"), maxsplit=1)
    return notice, "".join(returned)


def failure(notice: str, failed_recipients: str) -> tuple[str, str] | None:
    """The recipient and what is said of them. None unless it is a final failure for exactly one.

    `failed_recipients` is the header that Exim and Gmail put on failures, and not on delay notices.
    """
    if failed_recipients:
        recipients = failed_recipients.replace(",", " ").split()
    elif _QMAIL.search(notice):
        recipients = _QMAIL_RECIPIENT.findall(notice)
    elif _EXCHANGE.search(notice):
        recipients = _EXCHANGE_RECIPIENT.findall(notice)
    else:
        return None
    if len(set(recipients)) != 1:
        return None
    _, found, said = notice.partition(recipients[0])
    return recipients[0], said.lstrip(">:") if found else notice
