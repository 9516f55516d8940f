"""The link in mail. It holds all that it needs, so it outlives its delivery and its user."""

from typing import NamedTuple

from tidings.errors import NotFound
from tidings.signing import Signer

PATH = "/unsubscribe"
_PURPOSE = "unsubscribe"


class Grant(NamedTuple):
    app: int
    user: int
    address_key: int
    topics: tuple[int, ...]
    categories: tuple[str, ...] = ()
    # For a digest that also held topics' mail of no category: one click must end that too.
    topics_too: bool = False


def make(signer: Signer, public_url: str, grant: Grant) -> str:
    return f"{public_url}{PATH}/{signer.seal(_PURPOSE, grant)}"


def read(signer: Signer, token: str) -> Grant:
    if grant := signer.unseal(_PURPOSE, token, Grant):
        return grant
    raise NotFound("This unsubscribe link is not valid. It may have been cut short when it was copied.")
