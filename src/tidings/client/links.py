"""Short links."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import IO, Literal, Unpack

from tidings.client import wire
from tidings.client.calling import Calling
from tidings.client.errors import BadArgument
from tidings.client.fields import Id
from tidings.client.link_models import (
    Link,
    LinkBatchItem,
    LinkBatchReceipt,
    LinkChanges,
    LinkOptions,
    LinkStats,
    NewLink,
    TrackedLink,
)
from tidings.client.models import ImportResult, Page
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.upload import Upload
from tidings.client.wire import path

Day = date | str | None


class LinkCalls(Calling):
    @operation
    def shorten(self, url: str, **options: Unpack[LinkOptions]) -> Steps[Link]:
        """Make a short link. It works when this returns."""
        key = options.get("idempotency_key") or wire.new_idempotency_key()
        return self._call(Link, "POST", path("links"), {"url": url, **options, "idempotency_key": key})

    @operation
    def shorten_batch(
        self, items: Iterable[NewLink], *, idempotency_key: str | None = None
    ) -> Steps[list[LinkBatchItem]]:
        """Make up to 1,000 short links. Each gets an `alias` or an `error`, in the order given."""
        key = idempotency_key or wire.new_idempotency_key()
        keyed = [
            {**item, "idempotency_key": item.get("idempotency_key") or f"{key}/{index}"}
            for index, item in enumerate(items)
        ]
        if not keyed:
            return []
        return (
            yield from self._call(LinkBatchReceipt, "POST", path("links", "batch"), {"items": keyed})
        ).items

    @operation
    def get_link(self, alias: str) -> Steps[Link]:
        return self._call(Link, "GET", path("links", alias))

    @listing
    def links(self, *, search: str | None = None, limit: int | None = None) -> Pager[Link]:
        """Newest first. `search` looks in aliases, targets and titles."""
        return self._list(Page[Link], path("links"), limit, search=search)

    @operation
    def change_link(self, alias: str, **changes: Unpack[LinkChanges]) -> Steps[Link]:
        """An absent field stays as it is, and None clears it."""
        return self._call(Link, "PATCH", path("links", alias), changes)

    @operation
    def delete_link(self, alias: str) -> Steps[None]:
        """Delete a link and its clicks. Its alias is not given again for years."""
        return self._do("DELETE", path("links", alias))

    @operation
    def link_stats(self, alias: str, *, since: Day = None, until: Day = None) -> Steps[LinkStats]:
        """Clicks by day, referrer and kind of device. Days are in UTC, and both ends are included."""
        return self._call(
            LinkStats, "GET", path("links", alias, "stats"), query={"since": since, "until": until}
        )

    @operation
    def export_link_stats(self, alias: str, *, since: Day = None, until: Day = None) -> Steps[bytes]:
        """A link's clicks as CSV."""
        return self._call(
            bytes, "GET", path("links", alias, "stats.csv"), query={"since": since, "until": until}
        )

    @operation
    def link_qr(
        self, alias: str, *, format: Literal["svg", "png"] = "svg", scale: int | None = None
    ) -> Steps[bytes]:
        """A link's QR code. `scale` is the pixels to a square."""
        return self._call(bytes, "GET", path("links", alias, "qr"), query={"format": format, "scale": scale})

    @operation
    def export_links(self) -> Steps[bytes]:
        """Every link with its clicks, as CSV."""
        return self._call(bytes, "GET", path("links.csv"))

    @operation
    def import_links(
        self,
        source: str | os.PathLike[str] | IO[bytes] | IO[str],
        *,
        dates: Literal["dmy", "mdy"] | None = None,
        on_upload: Callable[[int], object] | None = None,
    ) -> Steps[ImportResult]:
        """Stream a CSV export of Shlink, YOURLS or Bitly. Bad rows raise nothing: see `failed`."""
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):
                try:
                    source = stack.enter_context(Path(source).open("rb"))
                except OSError as error:
                    raise BadArgument(f"Cannot read {error.filename}: {error.strerror}.") from error
            upload = Upload(source, "text/csv", on_upload)
            return (
                yield from self._call(
                    ImportResult, "POST", path("links", "import"), upload, query={"dates": dates}
                )
            )

    @listing
    def tracked_links(self, notification: Id, *, limit: int | None = None) -> Pager[TrackedLink]:
        """The URLs that `track_links` replaced in a notification, with their clicks."""
        return self._list(Page[TrackedLink], path("notifications", notification, "links"), limit)
