"""Following a stream from the SDK and the command line."""

import json
import os
import signal
import subprocess
import sys
from contextlib import aclosing, closing

import pytest

from tidings.client import AsyncTidings, ConnectionFailed, Tidings, Unauthorized


def test_the_sdk_follows_across_a_crash_until_the_user_is_erased(launch):
    server = launch()
    with Tidings(server.url, server.key) as client, closing(client.follow_inbox("ada")) as events:
        assert next(events).data.unread == 0
        server.send(users=["ada"], title="a\u2028b\x85c")
        assert next(events).data.title == "a\u2028b\x85c"
        server.kill()
        missed = server.start().send(users=["ada"])
        assert (next(events).data.id, next(events).data.unread) == (missed, 2)
        server.delete("/v1/users/ada")
        with pytest.raises(Unauthorized):
            next(events)

    server.kill()
    token = "tut_" + "a" * 40
    with Tidings(server.url, token, retries=0) as client, pytest.raises(ConnectionFailed):
        next(client.follow_inbox())


async def test_the_async_sdk_follows_from_a_page_with_a_user_token(api):
    api.send(users=["ada"])
    page = api.get("/v1/users/ada/inbox")
    sent = api.send(users=["ada"])
    async with (
        AsyncTidings(api.url, api.post("/v1/users/ada/tokens")["token"]) as client,
        aclosing(client.follow_inbox(last_event_id=page["last_event_id"])) as events,
    ):
        assert (await anext(events)).data.id == sent
        assert (await anext(events)).data.unread == 2
        api.post(f"/v1/users/ada/inbox/{sent}/read")
        assert (await anext(events)).data.read == [sent]


@pytest.mark.parametrize("as_json", [False, True], ids=["text", "json"])
def test_the_command_lists_and_then_follows(api, as_json):
    environment = os.environ | {"TIDINGS_URL": api.url, "TIDINGS_API_KEY": api.key, "TIDINGS_APP": api.app}
    command = [sys.executable, "-m", "tidings", "inbox", "ada", "--follow", *["--json"] * as_json]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            sent = api.send(users=["ada"], title="New\x1b[2J")
            item = process.stdout.readline()
            api.post(f"/v1/users/ada/inbox/{sent}/read")
            change = process.stdout.readline()
        finally:
            process.send_signal(signal.SIGINT)
    if as_json:
        assert (json.loads(item)["data"]["id"], json.loads(change)["data"]["read"]) == (sent, [sent])
    else:
        assert item.endswith("New\\x1b[2J\n")
        assert change == f"Read: {sent}. 0 unread\n"
