"""Sending, and following what was sent."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Unpack

from tidings.client import wire
from tidings.client.calling import Calling, backoff
from tidings.client.errors import BadArgument, TidingsError, UnexpectedReply, WaitTimeout, is_temporary
from tidings.client.fields import Id, Post, Send
from tidings.client.models import BatchItem, BatchReceipt, Delivery, DryRun, Notification, Page, Receipt
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import path


class SendingCalls(Calling):
    @operation
    def send(self, /, **fields: Unpack[Send]) -> Steps[Receipt]:
        """Send a notification. It is stored when this returns."""
        key = fields.get("idempotency_key") or wire.new_idempotency_key()
        body = _real(fields, "dry_run") | {"idempotency_key": key}
        with _under(key):
            return (yield from self._call(Receipt, "POST", path("notifications"), body))

    @operation
    def send_batch(
        self, items: Iterable[Send], *, idempotency_key: str | None = None
    ) -> Steps[list[BatchItem]]:
        """Send up to 1,000 notifications. Each gets an `id` or an `error`, in the order given."""
        key = idempotency_key or wire.new_idempotency_key()
        waiting = {
            index: wire.named(item) | {"idempotency_key": item.get("idempotency_key") or f"{key}/{index}"}
            for index, item in enumerate(items)
        }
        answers: dict[int, BatchItem] = {}
        failures = 0
        while waiting:
            with _under(key):
                body = {"items": list(waiting.values())}
                reply = yield from self._call(BatchReceipt, "POST", path("notifications", "batch"), body)
                if len(reply.items) != len(waiting):
                    raise UnexpectedReply(f"{len(waiting)} items got {len(reply.items)} answers.")
            answers |= zip(waiting, reply.items, strict=True)
            waiting = {i: waiting[i] for i in waiting if (e := answers[i].error) and is_temporary(e.status)}
            if not waiting or failures >= self.retries:
                break
            yield backoff(failures)
            failures += 1
        return list(answers.values())

    @operation
    def post(self, /, **fields: Unpack[Post]) -> Steps[Receipt]:
        """Tell an author's followers of a post, once for each post `id`."""
        return self._call(Receipt, "POST", path("posts"), _real(fields, "dry_run_post"))

    @operation
    def dry_run(self, /, **fields: Unpack[Send]) -> Steps[DryRun]:
        """Who would get what from this send, and why not. Nothing is stored or sent."""
        return self._call(DryRun, "POST", path("notifications"), wire.named(fields) | {"dry_run": True})

    @operation
    def dry_run_post(self, /, **fields: Unpack[Post]) -> Steps[DryRun]:
        """As `dry_run`, for a post."""
        return self._call(DryRun, "POST", path("posts"), wire.named(fields) | {"dry_run": True})

    @operation
    def retract_post(self, post: Id) -> Steps[None]:
        """Retract a post, by the caller's own id."""
        return self._do("DELETE", path("posts", post))

    @operation
    def get_notification(self, notification: Id) -> Steps[Notification]:
        """A notification's state, counts and progress."""
        return self._call(Notification, "GET", path("notifications", notification))

    @operation
    def wait(
        self,
        notification: Id,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Notification], object] | None = None,
    ) -> Steps[Notification]:
        """Wait until nothing is pending. Its `counts` then say how the deliveries ended."""
        started, pause = time.monotonic(), 0.02
        while True:
            found = yield from self._call(Notification, "GET", path("notifications", notification))
            if on_progress:
                on_progress(found)
            if found.finished_at:
                return found
            left = pause if timeout is None else started + timeout - time.monotonic()
            if left <= 0:
                raise WaitTimeout(found)
            yield min(pause, left)
            pause = min(pause * 1.5, 0.5)

    @listing
    def notifications(
        self,
        *,
        state: str | None = None,
        topic: Id | None = None,
        task: str | None = None,
        since: datetime | str | None = None,
        limit: int | None = None,
    ) -> Pager[Notification]:
        """Notifications, newest first."""
        since = since.isoformat() if isinstance(since, datetime) else since
        where = {"state": state, "topic": topic, "task": task, "since": since}
        return self._list(Page[Notification], path("notifications"), limit, **where)

    @listing
    def deliveries(
        self,
        notification: Id,
        *,
        user: Id | None = None,
        status: str | None = None,
        channel: str | None = None,
        limit: int | None = None,
    ) -> Pager[Delivery]:
        """What happened to each recipient, with attempts."""
        where = {"user": user, "status": status, "channel": channel}
        return self._list(Page[Delivery], path("notifications", notification, "deliveries"), limit, **where)

    @listing
    def timeline(self, user: Id, *, limit: int | None = None) -> Pager[Delivery]:
        """All that was sent to a user, or held back and why, newest first."""
        return self._list(Page[Delivery], path("users", user, "deliveries"), limit)

    @operation
    def pause(self, notification: Id) -> Steps[Notification]:
        """Pause a notification."""
        return self._call(Notification, "POST", path("notifications", notification, "pause"))

    @operation
    def resume(self, notification: Id) -> Steps[Notification]:
        """Resume a paused notification."""
        return self._call(Notification, "POST", path("notifications", notification, "resume"))

    @operation
    def cancel(self, notification: Id) -> Steps[Notification]:
        """Cancel what has not gone yet. Inboxes keep what has reached them."""
        return self._call(Notification, "POST", path("notifications", notification, "cancel"))

    @operation
    def retry(self, notification: Id, *, expired: bool = False) -> Steps[Notification]:
        """Try the `exhausted` deliveries again, and on request the `expired`."""
        route = path("notifications", notification, "retry")
        return self._call(Notification, "POST", route, {"expired": expired}, repeatable=False)

    @operation
    def retract(self, notification: Id) -> Steps[None]:
        """Cancel a notification, and take it out of every inbox."""
        return self._do("DELETE", path("notifications", notification))


def _real(fields: Mapping[str, object], instead: str) -> dict[str, object]:
    if fields.get("dry_run"):
        raise BadArgument(f"A dry run has another kind of answer. Call `{instead}` with the same fields.")
    return wire.named(fields)


@contextmanager
def _under(idempotency_key: str) -> Iterator[None]:
    try:
        yield
    except TidingsError as error:
        error.idempotency_key = idempotency_key
        raise
