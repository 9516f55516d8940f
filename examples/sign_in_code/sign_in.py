"""Proves that someone holds an email address or a phone number."""

import secrets
import sys
import time
from dataclasses import dataclass

from tidings import Tidings

MINUTES = 10


@dataclass
class Challenge:
    code: str
    expires_at: float
    tries_left: int = 3

    def is_open(self) -> bool:
        return self.tries_left > 0 and time.time() < self.expires_at

    def answer(self, typed: str) -> bool:
        """A code works once."""
        is_right = self.is_open() and secrets.compare_digest(typed.strip().encode(), self.code.encode())
        self.tries_left = 0 if is_right else self.tries_left - 1
        return is_right


def send_code(tidings: Tidings, address: str) -> Challenge:
    code = f"{secrets.randbelow(10**6):06}"
    is_email = "@" in address
    tidings.send(
        to={"addresses": [{"email": address} if is_email else {"phone": address}]},
        channels=["email" if is_email else "sms"],
        title="Your sign-in code",
        body=f"{code} is your code. It works for {MINUTES} minutes. Do not share it.",
        critical=True,
        ttl=MINUTES * 60,
    )
    return Challenge(code, time.time() + MINUTES * 60)


if __name__ == "__main__":
    with Tidings() as client:
        challenge = send_code(client, sys.argv[1])
    while challenge.is_open():
        if challenge.answer(input("Code: ")):
            print("Signed in.")
            break
    else:
        sys.exit("That code no longer works. Ask for a new one.")
