"""Pure readers of what mail servers and mail services report about a mail.

A receipt's delivery and address are only what the report claims. The caller verifies them.
"""

from tidings.providers.bounces.mail import read_mail
from tidings.providers.bounces.postmark import read_postmark
from tidings.providers.bounces.ses import read_ses, ses_subscribe_url

__all__ = ["read_mail", "read_postmark", "read_ses", "ses_subscribe_url"]
