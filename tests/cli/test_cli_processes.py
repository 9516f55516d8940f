"""The command as its own process, in a folder with a server that it started."""

import os
import pty
import select
import subprocess
import sys

import pytest

from harness import eventually

TIDINGS = [sys.executable, "-m", "tidings"]
ENVIRONMENT = {"TERM": "xterm", "LC_ALL": "C.UTF-8"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    command = [*TIDINGS, "serve", "--port", "0", "--paused"]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert "serving" in server.stdout.readline()
            yield folder
        finally:
            server.terminate()
        assert server.wait() == 0


def run(folder, *words):
    return subprocess.check_output([*TIDINGS, *words], cwd=folder, env=ENVIRONMENT, text=True)


class OnATerminal:
    def __init__(self, folder, *words):
        self.terminal, self.theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.process = subprocess.Popen([*TIDINGS, *words], cwd=folder, env=ENVIRONMENT, **streams)
        self.screen = b""

    def shows(self, text):
        def look():
            while select.select([self.terminal], [], [], 0)[0]:
                self.screen += os.read(self.terminal, 65_536)
            return text.encode() in self.screen

        return eventually(look)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)
        os.close(self.theirs)


def test_a_wait_and_top_follow_a_held_send_with_no_settings(folder):
    with OnATerminal(folder, "send", "-u", "ada", "[b]Hi", "--wait") as send:
        send.shows("0 of ")
        with OnATerminal(folder, "top", "--interval", "0.1") as top:
            top.shows("[b]Hi")
            run(folder, "queues", "resume")
            top.shows("Nothing is waiting")
            os.write(top.terminal, b"q")
            assert top.process.wait(30) == 0
        send.shows("DELIVERED")
        assert send.process.wait(30) == 0


def test_an_import_shows_its_progress(folder):
    (folder / "list.csv").write_text("id\n" + "".join(f"u{number}\n" for number in range(100)))
    with OnATerminal(folder, "users", "import", "list.csv") as command:
        command.shows("Imported 100 rows.")
        assert b"Uploading" in command.screen


def test_the_relay_stops_cleanly_on_a_signal(folder):
    run(folder, "relay", "init", "--database", "app.db")
    with OnATerminal(folder, "relay", "--database", "app.db") as relay:
        relay.shows("started")
        relay.process.terminate()
        relay.shows("stopped")
        assert relay.process.wait(30) == 0


@pytest.mark.parametrize(("word", "absent"), [("--help", {"httpx", "msgspec"}), ("status", {"asyncio"})])
def test_a_quick_command_imports_nothing_heavy(folder, word, absent):
    command = [sys.executable, "-X", "importtime", "-m", "tidings", word]
    trace = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
    assert "argparse" in imported
    assert imported.isdisjoint({"rich", "click", "psycopg", "uvicorn", *absent})
