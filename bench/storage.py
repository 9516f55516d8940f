"""A server's stored state, which can be copied and measured while the server is stopped."""

import os
import secrets
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

_SECRET = secrets.token_hex(16)


class SqliteStore:
    def __init__(self, folder: Path, original: "SqliteStore | None" = None) -> None:
        self.folder = folder
        if original:
            shutil.copytree(original.folder, folder)
            os.sync()  # Or the copy would be written out during the measurement.

    def variables(self) -> dict[str, str]:
        return {"TIDINGS_DATA": str(self.folder)}

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.folder / "tidings.db", isolation_level=None)

    def used_bytes(self) -> int:
        """Tables and indexes, without the free pages that later writes reuse."""
        with closing(self.connect()) as database:
            query = """SELECT (page_count - freelist_count) * page_size
                       FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
            return database.execute(query).fetchone()[0]

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class PostgresStore:
    """A database of its own, made beside the one that `server_url` names."""

    def __init__(
        self, folder: Path, server_url: str, valkey: str | None, original: "PostgresStore | None" = None
    ) -> None:
        self.folder = folder
        self._server_url = server_url
        self._cluster = {"TIDINGS_VALKEY_URL": valkey, "TIDINGS_SECRET": _SECRET} if valkey else {}
        self._name = f"tidings_bench_{secrets.token_hex(6)}"
        parts = urlsplit(server_url)
        self._url = f"{parts.scheme}://{parts.netloc}/{self._name}?{parts.query}".rstrip("?")
        if original:
            shutil.copytree(original.folder, folder)
        template = original._name if original else "template0"
        self._administer(f"CREATE DATABASE {self._name} TEMPLATE {template} STRATEGY file_copy")
        # Autovacuum would have gathered statistics long before a real database reached this size.
        with self.connect() as database:
            database.execute("ANALYZE")

    def variables(self) -> dict[str, str]:
        return {"TIDINGS_DATA": str(self.folder), "TIDINGS_DATABASE_URL": self._url} | self._cluster

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(self._url, autocommit=True)

    def used_bytes(self) -> int:
        with self.connect() as database:
            return database.execute("SELECT pg_database_size(current_database())").fetchall()[0][0]

    def remove(self) -> None:
        self._administer(f"DROP DATABASE IF EXISTS {self._name} WITH (FORCE)")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _administer(self, statement: str) -> None:
        with psycopg.connect(self._server_url, autocommit=True) as database:
            database.execute(statement)


Store = SqliteStore | PostgresStore
