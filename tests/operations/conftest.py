import json
import os
import shlex
from typing import NamedTuple

import pytest

from harness import LOOPBACK, PUBLIC_URL, Api, Server
from tidings.cli import main


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Install(Server):
    """A server as it comes: with the secret and the operator key that it generates."""

    def start(self, **options):
        super().start(**options)
        Api.__init__(self, self.url, (self.data / "api-key").read_text().strip())
        return self


@pytest.fixture
def install(tmp_path):
    """Makes an install in a folder of its own, and does not start it."""
    made = []

    def install(database_url=None, **settings):
        defaults = {"network": LOOPBACK, "public_url": PUBLIC_URL, "role": ["api", "redirect", "worker"]}
        folder = tmp_path / f"install-{len(made)}"
        made.append(Install(folder, database_url, defaults | settings, {"TIDINGS_API_KEY": ""}))
        return made[-1]

    yield install
    for server in made:
        server.kill()


@pytest.fixture
def db(capsys, monkeypatch, tmp_path):
    """Runs `tidings db …` in this process, with the variables of an install."""
    monkeypatch.chdir(tmp_path)

    def db(server, line, expect=0, **variables):
        with monkeypatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("TIDINGS_")]:
                patch.delenv(name)
            variables = {"data": server.data, "database_url": server.database_url or ""} | variables
            for name, value in variables.items():
                patch.setenv(f"TIDINGS_{name.upper()}", str(value))
            code = main(["db", *shlex.split(line)])
        ran = Ran(*capsys.readouterr())
        assert code == expect, ran
        return ran

    return db
