"""Stores new links, a batch at a time."""

from msgspec import Struct

from tidings import clock
from tidings.errors import Conflict, Invalid, TidingsError
from tidings.links import aliases, keys, store
from tidings.links.store import Link
from tidings.storage.transaction import Tx

_DRAWS = 20


class Draft(Struct, gc=False):
    """A link that has passed its checks."""

    app: int
    url: str
    alias: str | None
    title: str | None
    expires_at: int | None
    user_no: int | None
    key: keys.Key | None = None
    fingerprint: str = ""


def check_expiry(expires_at: int | None, now: int) -> Invalid | None:
    if expires_at is not None and expires_at <= now:
        return Invalid(f"`expires_at` is in the past. It is now {clock.to_datetime(now):%Y-%m-%dT%H:%M:%SZ}.")
    return None


def create(tx: Tx, drafts: list[Draft], alias_length: int) -> tuple[list[Link | TidingsError], list[Link]]:
    """An answer for each draft, and the links among them that are new."""
    # The counter's lock also keeps two processes from taking one key.
    first = tx.take("link", len(drafts))
    uses = keys.find(tx, [draft.key for draft in drafts if draft.key])
    earlier = store.by_ids(tx, [use.link for use in uses.values()])
    answers: dict[int, Link | TidingsError] = {}
    made: list[Link] = []
    waiting = dict(enumerate(drafts, first))
    while waiting:
        # Of drafts that share a key, one goes in each round, and the rest then find its outcome.
        going: dict[int, Draft] = {}
        later: dict[int, Draft] = {}
        claimed = set()
        for number, draft in waiting.items():
            if draft.key in uses:
                answers[number] = _repeat(draft, uses[draft.key], earlier)
            elif refusal := check_expiry(draft.expires_at, tx.now):
                answers[number] = refusal
            elif draft.key and draft.key in claimed:
                later[number] = draft
            else:
                going[number] = draft
                claimed.add(draft.key)
        links = _insert(tx, going, alias_length)
        new_uses = {d.key: keys.Use(d.fingerprint, n) for n, d in going.items() if d.key and n in links}
        keys.remember(tx, new_uses)
        answers |= {number: links.get(number) or _no_alias(draft) for number, draft in going.items()}
        uses |= new_uses
        earlier |= links
        made += links.values()
        waiting = later
    return [answers[number] for number in range(first, first + len(drafts))], made


def _insert(tx: Tx, drafts: dict[int, Draft], alias_length: int) -> dict[int, Link]:
    """Draws again for each generated alias that is taken."""
    stored: dict[int, Link] = {}
    for _ in range(_DRAWS):
        if not drafts:
            break
        links = [
            Link(number, d.alias or drawn, d.app, d.url, d.title, tx.now, d.expires_at, d.user_no, 0)
            for (number, d), drawn in zip(
                drafts.items(), aliases.generate(len(drafts), alias_length), strict=True
            )
        ]
        left_out = store.insert(tx, links)
        stored |= {link.id: link for link in links if link.id not in left_out}
        drafts = {number: drafts[number] for number in left_out if not drafts[number].alias}
    return stored


def _no_alias(draft: Draft) -> Conflict:
    if draft.alias:
        return Conflict("`alias` is taken, or was until lately. Choose another, or leave it out.")
    return Conflict("Nearly every alias of this length is taken. The operator must raise `alias_length`.")


def _repeat(draft: Draft, use: keys.Use, links: dict[int, Link]) -> Link | Conflict:
    if use.fingerprint != draft.fingerprint:
        return Conflict("This idempotency key was used for another link. Use a new key.")
    return links.get(use.link) or Conflict(
        "The link that this idempotency key made is deleted. Use a new key."
    )
