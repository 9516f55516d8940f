"""A file as the body of a request, read a piece at a time by either client."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO

import httpx

from tidings.client.errors import BadArgument

_PIECE = 256 * 1024


class Upload(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(
        self, file: IO[bytes] | IO[str], media_type: str, on_upload: Callable[[int], object] | None
    ) -> None:
        self._file, self._on_upload = file, on_upload
        try:
            self._start: int | None = file.tell() if file.seekable() else None
        except (OSError, AttributeError):
            self._start = None
        self._sent = 0
        self.headers = {"Content-Type": media_type, "Transfer-Encoding": "chunked"}

    def rewind(self) -> bool:
        """Whether it can be sent again. A pipe that has been read from cannot."""
        if self._start is not None:
            self._file.seek(self._start)
            self._sent = 0
        return self._sent == 0

    def __iter__(self) -> Iterator[bytes]:
        while piece := self._read():
            yield piece
            self._report()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import asyncio  # Slow to import, and the sync client has no use for it.

        while piece := await asyncio.to_thread(self._read):
            yield piece
            self._report()

    def _read(self) -> bytes:
        try:
            piece = self._file.read(_PIECE)
            piece = piece.encode() if isinstance(piece, str) else piece
        except (OSError, ValueError) as error:
            raise BadArgument(f"Cannot read the file: {error}.") from error
        self._sent += len(piece)
        return piece

    def _report(self) -> None:
        if self._on_upload:
            self._on_upload(self._sent)
