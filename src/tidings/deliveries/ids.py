"""A delivery's id derives from (notification, channel, user). It is signed, so whoever was given one may
report on that delivery, and on no other."""

import hmac
import re
from hashlib import blake2s

from tidings.signing import Signer

_ID = re.compile(r"dlv_([0-9]{1,18})_([0-5])_(a?)([0-9]{1,15})_[0-9a-f]{16}")


class DeliveryIds:
    def __init__(self, signer: Signer) -> None:
        self._keyed = blake2s(key=signer.digest("delivery", b""), digest_size=8)

    def make(self, notification: int, channel: int, user: int) -> str:
        name = (
            f"dlv_{notification}_{channel}_{user}" if user > 0 else f"dlv_{notification}_{channel}_a{-user}"
        )
        tag = self._keyed.copy()
        tag.update(name.encode())
        return f"{name}_{tag.hexdigest()}"

    def parse(self, text: str) -> tuple[int, int, int] | None:
        """None unless this install made it. Mail servers may have changed its case."""
        if (found := _ID.fullmatch(text := text.lower())) is None:
            return None
        key = int(found[1]), int(found[2]), -int(found[4]) if found[3] else int(found[4])
        return key if hmac.compare_digest(self.make(*key), text) else None
