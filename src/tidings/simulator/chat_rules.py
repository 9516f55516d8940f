"""What each chat service refuses, and what it would show as a mention. Each yields the rules broken.

A payload of the wrong shape raises LookupError, TypeError or AttributeError.
"""

import re
from collections.abc import Iterator
from typing import Any

from tidings.simulator.http1 import Request


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _is_web_url(url: str) -> bool:
    return bool(re.fullmatch(r"https?://[!-~]+", url, re.IGNORECASE)) and len(url) <= 2048


def slack(request: Request, payload: Any) -> Iterator[str]:
    blocks = payload.get("blocks", [])
    if not (payload.get("text") or blocks):
        yield "no text"
    texts = [payload.get("text", "")]
    for block in blocks:
        if limit := {"header": 150, "section": 3000}.get(block["type"]):
            texts.append(block["text"]["text"])
            if not 0 < _length(texts[-1]) <= limit:
                yield f"a {block['type']} that is empty or too long"
    if any(re.search(r"<[!@#]", text) for text in texts):
        yield "a mention"


def discord(request: Request, payload: Any) -> Iterator[str]:
    content, embeds = payload.get("content", ""), payload.get("embeds", [])
    if not (content.strip() or embeds):
        yield "an empty message"
    if _length(content) > 2000:
        yield "content that is too long"
    mentions_on = payload.get("allowed_mentions", {}).get("parse", True)
    if mentions_on and re.search(r"@everyone|@here|<@", content):
        yield "a mention"
    for embed in embeds:
        if not all(_is_web_url(part["url"]) for part in (embed, embed.get("image", {})) if "url" in part):
            yield "a bad URL in an embed"


def telegram(request: Request, payload: Any) -> Iterator[str]:
    text = payload["text"]
    if not re.fullmatch(r"-?[0-9]+|@\w+", str(payload["chat_id"])):
        yield "a bad chat_id"
    if not text.strip() or _length(text) > 4096:
        yield "text that is empty or too long"
    if any(entity["offset"] + entity["length"] > _length(text) for entity in payload.get("entities", [])):
        yield "an entity past the end of the text"
    if re.search(r"(?:^|\s)@\w", text):
        yield "a mention"


def teams(request: Request, payload: Any) -> Iterator[str]:
    if len(request.body) > 28_000:
        yield "a card that is too large"
    if payload["type"] != "message" or not payload["attachments"]:
        yield "not a message with attachments"
    for attachment in payload["attachments"]:
        card = attachment["content"]
        if (attachment["contentType"], card["type"]) != (
            "application/vnd.microsoft.card.adaptive",
            "AdaptiveCard",
        ):
            yield "not an Adaptive Card"
        if not card["body"]:
            yield "an empty card"
        if not all(
            _is_web_url(part["url"]) for part in card["body"] + card.get("actions", []) if "url" in part
        ):
            yield "a bad URL in a card"
    if b"<at>" in request.body:
        yield "a mention"


def ntfy(request: Request, payload: Any) -> Iterator[str]:
    if len(request.body) >= 8192:
        yield "a request that is too large"
    if not re.fullmatch(r"[\w-]{1,64}", payload["topic"], re.ASCII):
        yield "a bad topic"
    if not 0 < len(payload["message"].encode()) < 4096:
        yield "a message that is empty or too long"
    if len(payload.get("title", "").encode()) > 1024:
        yield "a title that is too long"
    if payload.get("priority", 3) not in range(1, 6):
        yield "a bad priority"
    if not re.fullmatch(r"[\w-]{1,64}", payload.get("sequence_id", "none"), re.ASCII):
        yield "a bad sequence_id"
    if "attach" in payload and not _is_web_url(payload["attach"]):
        yield "a bad attachment URL"
