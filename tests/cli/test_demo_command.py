import json
import signal
import subprocess
import sys

import pytest

from tidings import Tidings
from tidings.testing.outside import DEVICES

DEMO = [sys.executable, "-m", "tidings", "demo", "--json"]


def test_one_round_reaches_every_service(tmp_path):
    lines = subprocess.check_output([*DEMO, "--once"], env={"TMPDIR": str(tmp_path)}).splitlines()
    assert {json.loads(line)["service"] for line in lines} == {*DEVICES, "inbox", "smtp", "twilio"}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_shows_what_else_is_sent_until_it_is_stopped(tmp_path, ending):
    with subprocess.Popen(DEMO, env={"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE) as demo:
        try:
            events = map(json.loads, demo.stdout)
            serving = next(event for event in events if "key" in event)
            with Tidings(serving["url"], serving["key"]) as client:
                client.send(to={"users": ["reader-2"]}, channels=["email"], title="Mine")
            assert next(events).items() >= {"user": "reader-2", "title": "Mine"}.items()
        finally:
            demo.send_signal(ending)
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []
