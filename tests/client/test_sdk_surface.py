"""The SDK against the server's own description of itself."""

import io
import re
import subprocess
import sys
import typing
from pathlib import Path

import msgspec
import pytest

from tidings.client import BadArgument, NotFound, fields, models, wire
from tidings.simulator import SmtpSimulator, running

# Only an outside service or a browser calls these.
NOT_FOR_THE_SDK = {
    "OPTIONS /v1/receipts",
    "POST /v1/receipts/twilio/{app}/{name}",
    "POST /v1/bounces/ses",
    "POST /v1/bounces/postmark",
}


def tour(sdk, app, smtp):
    """Calls every method once, and checks what comes of it."""
    assert sdk.set_user("ada", name="Ada").name == sdk.get_user("ada").name == "Ada"
    assert [user.id for user in sdk.users()] == ["ada"]
    first = sdk.add_device("ada", platform="webhook", url="http://127.0.0.1:9/a")
    second = sdk.add_device("ada", platform="webhook", url="http://127.0.0.1:9/b")
    assert first.secret and len(list(sdk.devices("ada"))) == 2
    assert sdk.rotate_device_secret("ada", first.id, grace=0).secret not in (None, first.secret)
    sdk.delete_device("ada", first.id)
    sdk.delete_device_by_token("ada", second.url)
    assert list(sdk.devices("ada")) == []

    assert sdk.set_topic("news", sender="Shop <news@example.com>").sender == "Shop <news@example.com>"
    assert sdk.subscribe("news", "ada", notify=False).notify is False
    assert sdk.subscribe_many("news", ["bob", 7]).subscribed == 2
    sdk.unsubscribe("news", 7)
    assert sdk.get_topic("news").subscribers == len(list(sdk.subscribers("news"))) == 2
    assert [t.id for t in sdk.topics()] == [s.topic for s in sdk.subscriptions("ada")] == ["news"]
    assert sdk.import_users(io.StringIO("id\nbob\n")).imported == 1
    with pytest.raises(NotFound):
        sdk.get_import("none")

    sdk.follow("bob", "ada")
    assert [edge.user for edge in sdk.followers("bob")] == ["ada"]
    assert sdk.wait(sdk.post(id=1, author="bob", title="Post").id).post == "1"
    sdk.retract_post(1)
    sdk.unfollow("bob", "ada")
    sdk.block("ada", "eve")
    assert [block.user for block in sdk.blocks("ada")] == ["eve"]
    sdk.unblock("ada", "eve")

    sent = sdk.wait(sdk.send(to={"users": ["ada"]}, title="Hi", task="t").id)
    assert sent.count("delivered") == 1
    where = {"state": "done", "task": "t", "since": sent.created_at.replace(year=2020)}
    assert [n.id for n in sdk.notifications(**where)] == [sent.id]
    assert [d.status for d in sdk.deliveries(sent.id, user="ada", channel="inbox")] == ["delivered"]
    assert next(iter(sdk.timeline("ada"))).notification == sdk.retry(sent.id).id
    sdk.mark_read("ada", sent.id)
    assert list(sdk.inbox("ada", unread=True)) == []
    sdk.mark_unread("ada", sent.id)
    assert sdk.inbox_page("ada").unread == 1
    sdk.mark_all_read("ada")
    sdk.delete_inbox_item("ada", sent.id)
    sdk.retract(sent.id)

    assert sdk.pause_queues(task="t").brakes == [models.Brake("t", None)]
    later = {"to": {"users": ["ada"]}, "title": "Later", "task": "t", "send_at": "2031-01-01T00:00:00Z"}
    held, _ = sdk.send_batch([later, later])
    assert sdk.set_task_weight("t", 3).weight == sdk.queues().items[0].weight == 3
    states = [act(held.id).state for act in (sdk.pause, sdk.resume, sdk.cancel)]
    assert states == ["paused", "scheduled", "cancelled"]
    assert sdk.cancel_queues(task="t").notifications >= 1
    assert sdk.resume_queues().brakes == []
    assert "webhook" in [provider.type for provider in sdk.providers()]

    section = {"type": "smtp", "host": "127.0.0.1", "port": smtp.port, "tls": "none", "from": smtp.sender}
    assert sdk.set_provider("mail", section).settings.items() >= section.items()
    assert sdk.get_provider("mail").channel == "email"
    assert sdk.check_provider("mail").ok
    assert len(sdk.webpush_key()) == 87
    files = [__file__, {"filename": "a.bin", "content": b"\0\xff"}]
    to = {"addresses": [{"email": "reader@example.com"}]}
    mailed = sdk.wait(sdk.send(to=to, channels=["email"], title="Hi", attachments=files).id)
    attached = {
        p.get_filename(): p.get_payload(decode=True) for p in smtp.wait(1)[0].message.iter_attachments()
    }
    assert attached == {Path(__file__).name: Path(__file__).read_bytes(), "a.bin": b"\0\xff"}
    [delivery] = sdk.deliveries(mailed.id)
    sdk.report_receipt(delivery.id, "opened")
    assert "opened" in [report.event for d in sdk.deliveries(mailed.id) for report in d.receipts]
    assert sdk.report_bounce(event="complaint", address="reader@example.com").applied == 1
    assert sdk.report_mail(b"From: reader@example.com\n\nThanks").reports == 0
    sdk.lift_suppression("reader@example.com")
    sdk.suppress("+12025550101")
    assert [entry.address for entry in sdk.suppressions()] == ["+12025550101"]
    sdk.delete_provider("mail")

    hook = sdk.add_hook("http://127.0.0.1:9/events", events=["device"])
    assert sdk.rotate_hook_secret(hook.id, grace=0).secret not in (None, hook.secret)
    assert [each.events for each in sdk.hooks()] == [["device"]]
    sdk.delete_hook(hook.id)

    sdk.create_app(f"{app}-other")
    assert sdk.set_app_weight(f"{app}-other", 2) in list(sdk.apps())
    key = sdk.create_key(name="ci", scope="send")
    sdk.revoke_key(key.id)
    listed = sdk.keys()
    assert key.key and key.id in [k.id for k in listed if k.revoked_at]
    sdk.erase_user("ada")


def test_every_route_has_a_method_that_works(sdk, proxy, api):
    with running(smtp := SmtpSimulator()):
        tour(sdk, api.app, smtp)

    called = {f"{seen.method} {seen.target.partition('?')[0]}" for seen in proxy.seen}
    paths = api.get("/openapi.json")["paths"]
    routes = [
        f"{method.upper()} {path}" for path in paths if path.startswith("/v1/") for method in paths[path]
    ]
    patterns = {route: re.compile(re.sub(r"{\w+}", "[^/]+", route)) for route in routes}
    assert routes
    assert {route for route in routes if not any(map(patterns[route].fullmatch, called))} == NOT_FOR_THE_SDK


@pytest.mark.parametrize("file", ["no-such.pdf", b"no name", {"filename": "a.txt", "content": "text"}])
def test_an_attachment_that_is_neither_a_file_nor_named_bytes_is_refused(file):
    with pytest.raises(BadArgument):
        wire.named({"attachments": [file]})


def test_every_reply_field_is_in_its_type(api):
    document = api.get("/openapi.json")
    schemas = document["components"]["schemas"]
    replies = [
        o["responses"] for p, methods in document["paths"].items() if "/v1/" in p for o in methods.values()
    ]
    names = re.findall(r"schemas/(\w+)", str(replies))
    for name in names:
        names += set(re.findall(r"schemas/(\w+)", str(schemas[name]))).difference(names)

    assert {"Attempt", "Problem"} < set(names)
    for name in set(names):
        # Generic and ambiguous names are spelt like Page_User_ and tidings_actions_views_Brake.
        model = getattr(models, "Page" if name.startswith("Page_") else name.rpartition("_")[2])
        ours = {field.encode_name for field in msgspec.structs.fields(model)}
        assert set(schemas[name]["properties"]) == ours, name


@pytest.mark.parametrize(
    "name",
    [
        "Send",
        "Post",
        "Audience",
        "UserRecord",
        "NewDevice",
        "Profile",
        "TopicFields",
        "Attachment",
        "Escalation",
        "Bounce",
    ],
)
def test_every_request_field_is_in_its_type(api, name):
    theirs = api.get("/openapi.json")["components"]["schemas"][name]["properties"]
    ours = typing.get_type_hints(getattr(fields, name))
    assert {"from" if field == "sender" else field for field in ours} == set(theirs)


TYPED_USE = """
from collections.abc import AsyncIterator, Iterator
from typing import assert_type

from tidings import AsyncTidings, Tidings
from tidings.client.models import InboxItem, Notification, Receipt

def plain(client: Tidings) -> None:
    assert_type(client.send(to={"users": ["ada", 7, {"id": "bob"}]}, title="Hi"), Receipt)
    assert_type(client.wait("1", timeout=3), Notification)
    assert_type(client.inbox("ada"), Iterator[InboxItem])
    client.send(to={"users": ["ada"]}, titel="Hi")  # type: ignore[call-arg]
    client.send(to={"users": ["ada"]}, attachments=["a.pdf", {"filename": "b", "content": b""}])
    client.send(title="Hi")  # type: ignore[call-arg]
    client.inbox("ada", limit="all")  # type: ignore[arg-type]

async def awaited(client: AsyncTidings) -> None:
    assert_type(await client.send(to={"topics": ["news"]}, title="Hi"), Receipt)
    assert_type(client.inbox("ada"), AsyncIterator[InboxItem])
    client.erase_user("ada")  # type: ignore[unused-coroutine]
"""


def test_mypy_sees_results_from_one_client_and_awaitables_from_the_other(tmp_path):
    (tmp_path / "use.py").write_text(TYPED_USE)
    # Strict mode also reports an `ignore` that is not needed, so each marked mistake must be caught.
    command = [sys.executable, "-m", "mypy", "--strict", "use.py"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_the_package_loads_the_sdk_on_demand_and_nothing_of_the_server():
    code = """import sys, tidings
assert "httpx" not in sys.modules
tidings.Tidings, tidings.Outbox
print(*{name.split(".")[1] for name in sys.modules if name.startswith("tidings.")})"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["client"]
