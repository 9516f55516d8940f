"""The mail that Tidings and the peer send, and the check of one that arrived. Standard library only."""

import email
import email.policy

from bench import workload
from bench.checks import require, require_equal

CONNECTIONS = 20
SENDER = "Shop <news@example.com>"
FOOTER = "Shop Ltd, 1 High Street, London"
PUBLIC_URL = "https://notify.example.com"

_STORIES = range(1, 17)
_STORY = "Made in small batches by a café in Lyon, and back in stock this week from £24 with free delivery."
_FONT = "font-family:Helvetica,Arial,sans-serif"
_CARD = """<tr><td style="padding:24px 32px;border-bottom:1px solid #e5e7eb;background-color:#ffffff">
<table role="presentation" width="100%" cellpadding="0" cellspacing="0" border="0"><tr>
<td width="160" valign="top"><img src="https://example.com/images/{number}.jpg" width="144" height="144"
 alt="Pick {number}" style="display:block;border:0;border-radius:8px;outline:none;text-decoration:none"></td>
<td valign="top" style="{font};font-size:16px;line-height:24px;color:#374151;text-align:left">
<h2 style="margin:0 0 8px;{font};font-size:20px;line-height:28px;color:#111827">Pick {number}</h2>
<p style="margin:0 0 16px;{font};font-size:16px;line-height:24px;color:#374151">{story}</p>
<a href="https://example.com/picks/{number}?utm_source=newsletter&amp;utm_medium=email&amp;utm_campaign=weekly"
 style="display:inline-block;padding:12px 20px;border-radius:6px;background-color:#2563eb;color:#ffffff;
 {font};font-size:14px;font-weight:bold;text-decoration:none">Have a look</a>
</td></tr></table>
</td></tr>
"""

TEXT = "\n\n".join(f"Pick {number}\n{_STORY}\nhttps://example.com/picks/{number}" for number in _STORIES)
HTML_START = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"></head>\n<body style="margin:0">\n'
    '<table role="presentation" width="600" align="center" cellpadding="0" cellspacing="0" border="0">\n'
    + "".join(_CARD.format(number=number, story=_STORY, font=_FONT) for number in _STORIES)
    + "</table>\n"
)
HTML_END = "</body></html>\n"
HTML = HTML_START + HTML_END


def require_whole(mails: dict[int, bytes]) -> None:
    """Each is to its recipient, with both parts whole, and an unsubscribe link of its own in each."""
    links = set()
    for user, raw in mails.items():
        mail = email.message_from_bytes(raw, policy=email.policy.default)
        require_equal("To", mail["To"], workload.email_address(user))
        link = mail.get("List-Unsubscribe", "").strip("<> ")
        require(link.startswith(PUBLIC_URL), f"The mail to user {user} has no unsubscribe header")
        links.add(link)
        for kind, start in (("plain", TEXT), ("html", HTML_START)):
            part = mail.get_body((kind,))
            content = part.get_content().replace("\r\n", "\n") if part else ""
            whole = content.startswith(start) and FOOTER in content and link in content
            require(whole, f"The {kind} part of the mail to user {user} is not whole")
    require_equal("Distinct unsubscribe links", len(links), len(mails))
