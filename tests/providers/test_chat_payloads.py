import pytest
from test_chat_provider import ada

from tidings.audience.chat_addresses import SERVICES
from tidings.providers.contract import Verdict

URL = "https://example.com/?a=1&b=2"
IMAGE = "https://example.com/cat.png"
PINGS = "@everyone @here <!channel> <@U1> <@&2> <at>Ada</at> @ada_l"


@pytest.fixture
async def rig(make_rig):
    return await make_rig("chat")


async def payload(rig, service, **content):
    return (await rig.arrival(ada(rig, service), **content)).payload


def card(teams_payload):
    return teams_payload["attachments"][0]["content"]


async def test_slack(rig):
    assert await payload(rig, "slack", body="*a* & <b>", url=URL + "|>", image=IMAGE) == {
        "text": "We are live\n*a* &amp; &lt;b&gt;",
        "mrkdwn": False,
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "We are live", "emoji": False}},
            {
                "type": "section",
                "text": {"type": "plain_text", "text": "*a* &amp; &lt;b&gt;", "emoji": False},
            },
            {
                "type": "section",
                "text": {
                    "type": "mrkdwn",
                    "text": "<https://example.com/?a=1&amp;b=2%7C%3E>",
                    "verbatim": True,
                },
            },
        ],
        "attachments": [{"fallback": "Image", "image_url": IMAGE}],
    }


async def test_discord(rig):
    assert await payload(rig, "discord", url=URL, image=IMAGE, silent=True) == {
        "content": f"**We are live**\nCome and see.\n<{URL}>",
        "allowed_mentions": {"parse": []},
        "embeds": [{"image": {"url": IMAGE}}],
        "flags": 4096,
    }


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("**a** _b_ ||c|| `d` ~~e~~ \\", r"\*\*a\*\* \_b\_ \|\|c\|\| \`d\` \~\~e\~\~ " + "\\\\"),
        ("# a\n - b\n> c\n1. d\n1.5 - e", "\\# a\n \\- b\n\\> c\n1\\. d\n1.5 - e"),
        ("[bank](https://a.example/)", r"\[bank\](<https://a.example/>)"),
        ("See https://a.example/@b/c_d_e.", "See <https://a.example/@b/c_d_e>."),
        ("@everyone, ada@example.com", "@\u200beveryone, ada@example.com"),
    ],
)
async def test_discord_shows_markdown_as_it_was_written(rig, text, escaped):
    assert (await payload(rig, "discord", title=None, body=text))["content"] == escaped


async def test_telegram(rig):
    assert await payload(
        rig, "telegram", title="🎉 Hi", body="<b>*", url=URL, image=IMAGE, priority="low"
    ) == {
        "chat_id": -1001,
        "text": f"🎉 Hi\n<b>*\n{URL}",
        "entities": [{"type": "bold", "offset": 0, "length": 5}],
        "link_preview_options": {"url": IMAGE, "prefer_large_media": True},
        "disable_notification": True,
    }


async def test_teams(rig):
    shown = card(await payload(rig, "teams", title=None, body="**a** {{TIME(x)}}", url=URL, image=IMAGE))
    assert shown["body"] == [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "**a** {\u200b{TIME(x)}}"}]},
        {"type": "Image", "url": IMAGE, "altText": "Image"},
    ]
    assert shown["actions"] == [{"type": "Action.OpenUrl", "title": "Open", "url": URL}]


async def test_ntfy(rig):
    assert await payload(rig, "ntfy", url="shop://orders/7", image=IMAGE, priority="high") == {
        "topic": "ada",
        "title": "We are live",
        "message": "Come and see.",
        "priority": 4,
        "click": "shop://orders/7",
        "attach": IMAGE,
    }
    assert (await payload(rig, "ntfy", priority="low"))["priority"] == 2
    assert (await payload(rig, "ntfy", priority="high", silent=True))["priority"] == 1


async def test_ntfy_replaces_a_message_with_the_same_collapse_key(rig):
    ids = [(await payload(rig, "ntfy", collapse_key=key))["sequence_id"] for key in ("a/é", "a/é", "b")]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("service", SERVICES)
async def test_text_mentions_nobody(rig, service):
    assert (await rig.send(ada(rig, service), title=PINGS, body=PINGS, url="<!channel>")).reason == ""
    assert rig.simulator.violations == []


@pytest.mark.parametrize(
    ("service", "changes"),
    [
        ("slack", {"text": PINGS}),
        ("discord", {"content": PINGS, "allowed_mentions": None}),
        ("telegram", {"text": PINGS}),
        ("teams", {"summary": PINGS}),
    ],
)
async def test_the_simulator_would_notice_a_mention(rig, service, changes):
    await rig.send(ada(rig, service), overrides={service: changes})
    assert rig.simulator.violations == [f"{service}: a mention"]


@pytest.mark.parametrize("service", SERVICES)
async def test_long_text_is_cut_and_the_url_survives(rig, service):
    for piece in ("a", "🎉", "&*", '"\x01', "@a ", "{"):
        for length in (40, 500, 2048):
            url = "https://example.com/".ljust(length, "x")
            post = await rig.arrival(
                ada(rig, service), title=piece * 1024, body=piece * 9000, url=url, image=url + "/"
            )
            assert url in post.request.body.decode()
            assert "…" in post.request.body.decode()


async def test_a_cut_splits_no_escape(rig):
    assert (await payload(rig, "slack", body="&" * 3000))["blocks"][1]["text"]["text"] == "&amp;" * 599 + "…"
    assert (await payload(rig, "discord", title=None, body="*" * 3000))["content"] == "\\*" * 998 + "…"


@pytest.mark.parametrize("service", SERVICES)
async def test_a_url_that_is_too_long_is_left_out_whole(rig, service):
    post = await rig.arrival(ada(rig, service), url=URL + "x" * 8000)
    assert b"example.com" not in post.request.body


@pytest.mark.parametrize("service", SERVICES)
async def test_any_one_part_is_enough_and_nothing_at_all_is_not_sent(rig, service):
    nothing = {"title": None, "body": " "}
    assert (await rig.send(ada(rig, service), **nothing)).verdict is Verdict.REJECTED
    assert rig.simulator.attempts == []
    for part in ("title", "body", "html", "url", "image"):
        post = await rig.arrival(ada(rig, service), **{"title": None, "body": None, part: IMAGE})
        assert IMAGE in post.request.body.decode()


async def test_overrides_go_to_their_own_service_and_cannot_change_the_destination(rig):
    changes = {
        "discord": {"username": "Shop"},
        "telegram": {"chat_id": 5, "text": "<b>Hi</b>", "parse_mode": "HTML"},
        "ntfy": {"topic": "other", "tags": ["tada"]},
        "slack": "nonsense",
    }
    assert (await payload(rig, "discord", overrides=changes))["username"] == "Shop"
    assert await payload(rig, "telegram", overrides=changes) == changes["telegram"] | {"chat_id": -1001}
    ntfy = await payload(rig, "ntfy", overrides=changes)
    assert (ntfy["topic"], ntfy["tags"]) == ("ada", ["tada"])
    assert await payload(rig, "slack", overrides=changes) == await payload(rig, "slack")
