"""Throw-away Valkey or Redis servers on free loopback ports."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness import eventually

_MISSING = "Neither valkey-server nor redis-server is on PATH or in .venv/valkey/bin"
_BESIDE_THE_PROJECT = Path(__file__).parents[1] / ".venv" / "valkey" / "bin"


def program(*names: str) -> str | None:
    path = os.pathsep.join([str(_BESIDE_THE_PROJECT), os.environ.get("PATH", "")])
    return next(
        filter(None, (shutil.which(name, path=path) for name in names or ("valkey-server", "redis-server"))),
        None,
    )


def require() -> None:
    if program() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(_MISSING)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class ValkeyServer:
    """Running from the moment it is made. It keeps nothing on disk, so it comes back empty."""

    def __init__(
        self, *lines: str, password: str | None = None, sentinel: bool = False, binary: str | None = None
    ):
        self.port, self.password = free_port(), password
        self.folder = Path(tempfile.mkdtemp(prefix="tidings-valkey-"))
        self._command = [
            binary or program(),
            str(self.folder / "conf"),
            *(["--sentinel"] if sentinel else []),
        ]
        own = [f"port {self.port}", "bind 127.0.0.1", *([] if sentinel else ['save ""'])]
        own += [f"requirepass {password}"] if password else []
        (self.folder / "conf").write_text("\n".join([*own, *lines, ""]))
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1))
        self.process = None
        self.start()

    @property
    def url(self) -> str:
        return f"redis://{f':{self.password}@' if self.password else ''}127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        if self.process is None:
            with (self.folder / "log").open("a") as log:
                self.process = subprocess.Popen(self._command, cwd=self.folder, stdout=log, stderr=log)
            eventually(self._answers)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def _answers(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
