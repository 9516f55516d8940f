"""The cluster's processes. Each reaches the engines through links of its own, and is restarted if it ends."""

import asyncio
import json
import os
import signal
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from chaos.proxy import HOST, Proxy

KEY = "operator-key-for-chaos"
_LAUNCHER = Path(__file__).with_name("launcher.py")


class Node:
    def __init__(self, folder: Path, roles: list[str], port: int, lease: float | None) -> None:
        self.name, self.roles, self.url = folder.name, roles, f"http://{HOST}:{port}"
        self.serving = asyncio.Event()
        self.mishaps: list[str] = []
        # Whether a fault has it in hand.
        self.taken = False
        self._folder = folder
        self._command = [sys.executable, _LAUNCHER, *(["--lease", str(lease)] if lease else [])]
        self._expected_code: int | None = None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def free(self) -> bool:
        return self.serving.is_set() and not self.taken

    async def start(self, stack: AsyncExitStack, database_url: str, valkey_port: int, config: Path) -> None:
        database = urlsplit(database_url)
        self.database_link = await stack.enter_async_context(Proxy(database.port))
        self.valkey_link = await stack.enter_async_context(Proxy(valkey_port))
        own = {
            "DATABASE_URL": database_url.replace(f":{database.port}/", f":{self.database_link.port}/"),
            "VALKEY_URL": f"redis://{HOST}:{self.valkey_link.port}",
            "SECRET": "one-secret-for-every-node",
            "API_KEY": KEY,
            "CONFIG": config,
            "DATA": self._folder / "data",
            "PORT": urlsplit(self.url).port,
            "ROLE": ",".join(self.roles),
        }
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
        self._environment |= {f"TIDINGS_{name}": str(value) for name, value in own.items()}
        self._folder.mkdir()
        self._log = stack.enter_context((self._folder / "log").open("a"))
        await self._spawn()
        self._keeper = asyncio.create_task(self._keep_running())
        stack.push_async_callback(self._close)

    def send_signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            self._process.send_signal(number)

    async def restart(self, number: signal.Signals) -> None:
        self._expected_code = 0 if number is signal.SIGTERM else -number
        self.serving.clear()
        self.send_signal(number)
        await self.serving.wait()

    def tracebacks(self) -> list[str]:
        lines = (self._folder / "log").read_text().splitlines()
        return [f"{self.name} logged {line[-1500:]}" for line in lines if "Traceback" in line]

    async def _spawn(self) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *self._command, env=self._environment, stdout=asyncio.subprocess.PIPE, stderr=self._log
        )

    async def _keep_running(self) -> None:
        while True:
            # While an engine is away, it refuses to start.
            if served := await self._process.stdout.readline():
                self.serving.set()
            await self._process.communicate()
            self.serving.clear()
            if (code := self._process.returncode) != (self._expected_code if served else 1):
                self.mishaps.append(f"{self.name} ended with {code}, not {self._expected_code}")
            self._expected_code = None
            await self._spawn()

    async def _close(self) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        self.send_signal(signal.SIGKILL)
        await self._process.communicate()


def write_settings(path: Path, sections: dict[str, dict[str, object]]) -> Path:
    lines = []
    for name, section in sections.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in section.items())]
    path.write_text("\n".join(lines))
    return path
