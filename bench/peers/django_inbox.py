"""An inbox in Django on SQLite: a transaction and one `bulk_create` a post. Prints the seconds it took."""

import sys
import time

import django
from django.conf import settings
from django.db import connection, models, transaction

from bench import workload

DATABASE, USERS, POSTS = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
PRAGMAS = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-262144"

settings.configure(
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATABASE,
            "OPTIONS": {"init_command": PRAGMAS, "transaction_mode": "IMMEDIATE"},
        }
    }
)
django.setup()


class Subscription(models.Model):
    topic = models.IntegerField()
    user = models.IntegerField()

    class Meta:
        app_label = "inbox"
        indexes = (models.Index(fields=["topic", "user"], name="subscribers"),)


class Notification(models.Model):
    topic = models.IntegerField()
    title = models.TextField()
    body = models.TextField()
    url = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "inbox"


class Item(models.Model):
    user = models.IntegerField()
    notification = models.ForeignKey(Notification, models.CASCADE, db_index=False)
    read = models.BooleanField(default=False)

    class Meta:
        app_label = "inbox"
        # The only index: SQLite appends the id, so it also gives a user's page in order.
        indexes = (models.Index(fields=["user"], name="inbox_page"),)


def fill(topics: list[list[int]]) -> None:
    with connection.schema_editor() as schema:
        for model in (Subscription, Notification, Item):
            schema.create_model(model)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO inbox_subscription (topic, user) VALUES (%s, %s)",
            [(topic, user) for topic, users in enumerate(topics) for user in users],
        )
        Notification.objects.bulk_create(
            Notification(topic=topic, **workload.content("earlier"))
            for _ in range(workload.PAGE_SIZE // workload.TOPICS_A_USER)
            for topic in range(len(topics))
        )
        cursor.execute(
            """INSERT INTO inbox_item (user, notification_id, read)
               SELECT user, n.id, false
               FROM inbox_notification n CROSS JOIN inbox_subscription USING (topic)"""
        )
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@transaction.atomic
def post(topic: int) -> None:
    notification = Notification.objects.create(topic=topic, **workload.content("peer"))
    subscribers = Subscription.objects.filter(topic=topic).values_list("user", flat=True)
    Item.objects.bulk_create(Item(user=user, notification_id=notification.id) for user in subscribers)


def main() -> None:
    topics = workload.scattered_topics(USERS)
    fill(topics)
    started_at = time.monotonic()
    for number in range(POSTS):
        post(number % len(topics))
    seconds = time.monotonic() - started_at

    expected = USERS * workload.PAGE_SIZE + POSTS * workload.TOPIC_SIZE
    if (found := Item.objects.count()) != expected:
        sys.exit(f"Expected {expected} inbox rows, found {found}")
    print(seconds)


main()
