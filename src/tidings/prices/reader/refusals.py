"""Pages that are served in place of the product: bot checks, and "not found" with status 200."""

import re

from tidings.prices.reader import wording
from tidings.prices.reader.page import Page
from tidings.prices.reader.reading import Reading

# Ordinary pages load these too, so they count only on a page with next to no text.
_CHALLENGES = re.compile(
    rb"captcha|cf[-_]chl|challenge-platform|_incapsula_resource|awswaf|kpsdk|queue-it|sec-if-cpt|bm-verify"
    rb"|ddos-guard|turnstile|anubis_challenge"
)
_SHORT_TEXT = 600


def refusal(page: Page) -> Reading | None:
    """Goes by the title and headings, as any page may speak of captchas or errors further down."""
    for name in page.names:
        if found := _named(name.lower()):
            return found
    return None


def bare_refusal(page: Page) -> Reading | None:
    """For a page with no price, where a short text or a challenge's script tells as much as a title."""
    body = page.tree.body
    words = body.text(separator=" ").split(maxsplit=_SHORT_TEXT) if body else []
    text = " ".join(words[:_SHORT_TEXT]).lower()
    if len(text) > _SHORT_TEXT:
        return None
    if not (found := _named(text)) and not page.headings and _CHALLENGES.search(page.html[:60_000].lower()):
        return Reading(state="blocked", source="the page holds only a bot check's script")
    return found


def _named(text: str) -> Reading | None:
    if said := wording.BLOCKED.search(text):
        return Reading(state="blocked", source=f'the page is a bot check: it says "{said[0]}"')
    if said := wording.NOT_FOUND.search(text):
        return Reading(state="not_found", source=f'the product is missing: the page says "{said[0]}"')
    return None
