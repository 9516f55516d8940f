"""A backup's file: a zip of `manifest.json`, and for each table `NAME.ndjson` with a row a line."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from tidings.errors import Invalid
from tidings.local.backups.transfer import Meter, Report, layout_at
from tidings.storage.tables import BATCH_BYTES, Batch, Layout, Tally

_MANIFEST = "manifest.json"
# All that `zipfile` raises for wrong bytes, depending on the field that they fall in.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Manifest(msgspec.Struct):
    format: str
    taken_at: int
    install: str
    secret_proof: str
    # Only those that the server generated. What the operator set is the operator's to keep.
    secret: str | None
    api_key: str | None
    layout: Layout
    tallies: dict[str, Tally]

    @property
    def rows(self) -> int:
        return sum(tally.rows for tally in self.tallies.values())


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def add(self, table: str, batches: Iterable[Batch]) -> None:
        with self._zip.open(f"{table}.ndjson", "w", force_zip64=True) as member:
            for batch in batches:
                member.write(b"\n".join(batch) + b"\n")

    def describe(self, manifest: Manifest) -> None:
        self._zip.writestr(_MANIFEST, msgspec.json.encode(manifest))

    def close(self) -> None:
        self._zip.close()


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file)

    def manifest(self) -> Manifest:
        return msgspec.json.decode(self._zip.read(_MANIFEST), type=Manifest)

    @contextmanager
    def reading(self, table: str, columns: list[str]) -> Iterator[Iterator[Batch]]:
        with io.BufferedReader(self._zip.open(f"{table}.ndjson"), BATCH_BYTES) as member:  # type: ignore[type-var]
            yield iter(lambda: (member.read(BATCH_BYTES) + member.readline()).splitlines(), [])


@contextmanager
def checked(path: Path, report: Report) -> Iterator[tuple[Reader, Manifest]]:
    """Opens a backup, having read all of it once."""
    damaged = Invalid(f"{path} is damaged or cut short, or `tidings db backup` did not make it.")
    with path.open("rb") as file:
        try:
            reader = Reader(file)
            manifest = reader.manifest()
            tallies = Meter(report, "Checking", manifest.rows).read_all(reader, manifest.layout)
        except _DAMAGE:
            raise damaged from None
        if tallies != manifest.tallies:
            raise damaged
        if manifest.layout != layout_at(manifest.format, str(path)):
            raise Invalid(f"{path} has other tables than this release has at format {manifest.format}.")
        yield reader, manifest
