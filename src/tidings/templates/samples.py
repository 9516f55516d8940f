"""Stand-ins for a reader, for previews and for trying a template as a send is accepted."""

from typing import Any

from tidings import clock

USER: dict[str, Any] = {
    "id": "ada",
    "name": "Ada Lovelace",
    "email": "ada@example.com",
    "phone": "+14155550123",
    "locale": "en",
    "timezone": "UTC",
    "data": {},
}
UNSUBSCRIBE_URL = "https://example.com/unsubscribe"


def context(
    user: dict[str, Any], data: dict[str, Any] | None, actor: dict[str, Any] | None, count: int = 1
) -> dict[str, Any]:
    """With a `count`, a digest of that many like items."""
    item = {
        "id": "1",
        "title": "Title",
        "body": "Body",
        "url": "https://example.com/",
        "data": data,
        "actor": actor,
        "created_at": clock.to_datetime(clock.now()),
    }
    return {
        "user": user,
        "data": data,
        "actor": actor,
        "unsubscribe_url": UNSUBSCRIBE_URL,
        "items": [item] * count,
        "count": count,
    }
