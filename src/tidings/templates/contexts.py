"""A user as a template sees one, and stand-ins for previews and trials."""

from typing import Any

from tidings import clock
from tidings.audience.users import User

OF_ACTOR = ("id", "name", "data")
SAMPLE_USER: dict[str, Any] = {
    "id": "ada",
    "name": "Ada Lovelace",
    "email": "ada@example.com",
    "phone": "+14155550123",
    "locale": None,
    "timezone": None,
    "data": {},
}
_UNSUBSCRIBE_URL = "https://example.com/unsubscribe"


def person(user: User | None) -> dict[str, Any]:
    user = user or User(0, 0, "")
    profile = user.profile or {}
    return {
        "id": user.id,
        "name": user.name,
        "email": user.email,
        "phone": user.phone,
        "locale": profile.get("locale"),
        "timezone": profile.get("timezone"),
        "data": profile.get("data") or {},
    }


def sample(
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
        "unsubscribe_url": _UNSUBSCRIBE_URL,
        "items": [item] * count,
        "count": count,
    }
