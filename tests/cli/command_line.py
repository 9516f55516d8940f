"""Runs a command in this process."""

import json
import shlex
from typing import NamedTuple

from tidings.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def runner(capsys):
    def run(line, expect=0):
        ran = Ran(main(shlex.split(line)), *capsys.readouterr())
        assert ran.code == expect, ran
        return ran

    return run
