"""Has what is invalidated in one process's cache invalidated in the others' too."""

from typing import Any

from tidings.live.pubsub import PubSub, Subject
from tidings.storage.cache import Cache


def share(pubsub: PubSub, name: str, cache: Cache[Any, Any], key_shape: Any) -> None:
    """Without a `key_shape` no key leaves the process, and the others drop everything."""
    subject: Subject[list[Any] | None] = Subject(f"cache.{name}", list[key_shape] | None)
    cache.on_invalidate = lambda keys: pubsub.tell_others(subject, list(keys) if keys and key_shape else None)
    pubsub.listen(subject, cache.drop)
    pubsub.on_gap.append(lambda: cache.drop(None))
