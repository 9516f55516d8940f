"""`EmailMessage` and aiosmtplib on uvloop: mails everyone, stores nothing, and prints the seconds it took."""

import email.policy
import secrets
import sys
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

import aiosmtplib
import uvloop

from bench import newsletter, workload
from bench.peers.workers import seconds_for

# Headers are not folded, which would break the unsubscribe link, and those that never change are parsed once.
POLICY = email.policy.SMTP.clone(max_line_length=998)
SHARED_HEADERS = {
    name: POLICY.header_factory(name, value)
    for name, value in {
        "From": newsletter.SENDER,
        "Subject": workload.content("peer")["title"],
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }.items()
}


def write(address: str) -> EmailMessage:
    link = f"{newsletter.PUBLIC_URL}/unsubscribe/{secrets.token_urlsafe(32)}"
    mail = EmailMessage(POLICY)
    for name, header in SHARED_HEADERS.items():
        mail[name] = header
    mail["To"] = address
    mail["Date"] = formatdate()
    mail["Message-ID"] = make_msgid(domain="example.com")
    mail["List-Unsubscribe"] = f"<{link}>"
    # 8bit needs no encoding, and a given boundary needs no search for one.
    mail.set_content(f"{newsletter.TEXT}\n\n-- \n{newsletter.FOOTER}\nUnsubscribe: {link}\n", cte="8bit")
    footer = f'<p>{newsletter.FOOTER}<br><a href="{link}">Unsubscribe</a></p>\n'
    mail.make_alternative(boundary="=_newsletter")
    mail.add_alternative(newsletter.HTML_START + footer + newsletter.HTML_END, subtype="html", cte="8bit")
    return mail


async def send_to_all(port: int, mails: int) -> float:
    addresses = iter([workload.email_address(user) for user in range(mails)])

    async def keep_sending() -> None:
        async with aiosmtplib.SMTP(hostname="127.0.0.1", port=port, local_hostname="peer") as smtp:
            for address in addresses:
                await smtp.send_message(write(address), sender="news@example.com", recipients=[address])

    return await seconds_for(keep_sending, newsletter.CONNECTIONS)


if __name__ == "__main__":
    print(uvloop.run(send_to_all(*map(int, sys.argv[1:]))))
