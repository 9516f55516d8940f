"""Topics, as the users themselves may see them."""

from tidings.audience.topics import Topic
from tidings.storage.transaction import Tx

# Spelled as in the index `topics_public`.
_IS_PUBLIC = """replace(settings, '"public":', '') <> settings"""


def page(tx: Tx, app: int, after: str, limit: int) -> list[Topic]:
    sql = f"""SELECT * FROM topics WHERE app_id = :app AND key > :after AND {_IS_PUBLIC}
        ORDER BY key LIMIT :limit"""
    return tx.all(Topic, sql, app=app, after=after, limit=limit)


def edge(tx: Tx, topic: int, user: int) -> tuple[int, int] | None:
    """Its flags, and the position at which the user joined."""
    sql = "SELECT flags, since FROM subscriptions WHERE topic_id = :topic AND user_no = :user"
    return tx.first(tuple[int, int], sql, topic=topic, user=user)
