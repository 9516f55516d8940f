"""What a receiver has counted, asked over its control port."""

from base64 import b64decode
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from bench.checks import patience, require, require_equal, wait_until
from bench.client import Client
from bench.processes import Process


class Tally(NamedTuple):
    count: int
    recipient_sum: int
    last_at: float


@dataclass
class Tallying:
    process: Process
    control: Client

    def tally(self, tag: str) -> Tally:
        return Tally(*self.control.get(f"/tally?tag={tag}"))

    def samples(self, tag: str) -> dict[int, bytes]:
        """The Web Pushes or mails of one recipient in a thousand, as they arrived."""
        kept = self.control.get(f"/samples?tag={tag}")
        require(kept, f"No sample of {tag} was kept")
        return {int(recipient): b64decode(body) for recipient, body in kept.items()}

    def last_arrival(self, tag: str, recipients: Collection[int]) -> float:
        """Waits for the message, and checks by count and checksum that each recipient got it once."""
        wait_until(
            f"{len(recipients):,} arrivals of {tag}",
            lambda: self.tally(tag).count >= len(recipients),
            timeout=patience(len(recipients)),
        )
        tally = self.tally(tag)
        require_equal(f"Arrivals of {tag}", tally.count, len(recipients))
        require_equal(f"Checksum of the recipients of {tag}", tally.recipient_sum, sum(recipients))
        return tally.last_at
