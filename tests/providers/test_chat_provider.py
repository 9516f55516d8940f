import json

import pytest
from provider_rig import Case

from tidings.audience.chat_addresses import SERVICES, register
from tidings.providers import chat
from tidings.providers.contract import Verdict
from tidings.simulator import Answer
from tidings.simulator.chat import ChatSimulator


def device(simulator, address):
    body = simulator.device(address)
    url, secret = register(body["url"], body["service"], body.get("token"))
    return {"address": url, "secret": secret}


CASE = Case(
    ChatSimulator, chat.Chat, chat.Section, lambda n: f"{SERVICES[n % len(SERVICES)]}/room{n}", device
)


def telegram(description):
    return json.dumps({"ok": False, "description": description})


TABLE = [
    ("slack", 404, "no_service", Verdict.GONE),
    ("slack", 404, "no_active_hooks", Verdict.GONE),
    ("slack", 403, "invalid_token", Verdict.GONE),
    ("slack", 403, "team_disabled", Verdict.GONE),
    ("slack", 404, "channel_not_found", Verdict.GONE),
    ("slack", 410, "channel_is_archived", Verdict.GONE),
    ("slack", 403, "action_prohibited", Verdict.REJECTED),
    ("slack", 400, "invalid_payload", Verdict.REJECTED),
    ("slack", 500, "no_service", Verdict.RETRY),
    ("discord", 204, "", Verdict.ACCEPTED),
    ("discord", 404, '{"code": 10015}', Verdict.GONE),
    ("discord", 401, '{"code": 50027}', Verdict.GONE),
    ("discord", 404, '{"code": 10003}', Verdict.REJECTED),
    ("discord", 400, '{"code": [50035]}', Verdict.REJECTED),
    ("telegram", 403, telegram("Forbidden: bot was blocked by the user"), Verdict.GONE),
    ("telegram", 403, telegram("Forbidden: user is deactivated"), Verdict.GONE),
    ("telegram", 403, telegram("Forbidden: bot was kicked from the group chat"), Verdict.GONE),
    ("telegram", 400, telegram("Bad Request: group chat was upgraded to a supergroup chat"), Verdict.GONE),
    ("telegram", 400, telegram("Bad Request: chat not found"), Verdict.REJECTED),
    ("telegram", 403, telegram("Forbidden: bot can't send messages to the user"), Verdict.REJECTED),
    ("telegram", 401, telegram("Unauthorized"), Verdict.REJECTED),
    ("telegram", 200, telegram("No"), Verdict.RETRY),
    ("teams", 404, '{"error": {"code": "WorkflowNotFound"}}', Verdict.GONE),
    ("teams", 400, '{"error": {"code": "WorkflowTriggerIsNotEnabled"}}', Verdict.REJECTED),
    ("teams", 401, '{"error": "no"}', Verdict.REJECTED),
    ("teams", 202, "", Verdict.ACCEPTED),
    ("ntfy", 403, '{"code": 40301}', Verdict.REJECTED),
    ("ntfy", 413, '{"code": 41303}', Verdict.REJECTED),
    ("ntfy", 302, "", Verdict.RETRY),
    *((service, 404, "<html>Not found</html>", Verdict.RETRY) for service in SERVICES),
]


@pytest.fixture
async def rig(make_rig):
    return await make_rig("chat")


def ada(rig, service):
    return rig.recipient(**device(rig.simulator, f"{service}/ada"))


async def answered(rig, service, answer, **content):
    rig.simulator.script(f"{service}/ada", answer)
    return await rig.send(ada(rig, service), **content)


@pytest.mark.parametrize(("service", "status", "body", "verdict"), TABLE)
async def test_each_reply_has_its_verdict(rig, service, status, body, verdict):
    assert (await answered(rig, service, Answer(status, body))).verdict is verdict


@pytest.mark.parametrize("service", SERVICES)
async def test_the_simulator_throttles_and_disowns_in_each_services_words(rig, service):
    rig.simulator.throttle(f"{service}/ada", retry_after=7)
    outcome = await rig.send(ada(rig, service))
    assert (outcome.verdict, outcome.retry_after) == (Verdict.THROTTLED, 7)
    assert outcome.personal is (service != "ntfy")
    outcome = await answered(rig, service, rig.simulator.GONE)
    assert outcome.verdict is (Verdict.REJECTED if service == "ntfy" else Verdict.GONE)


@pytest.mark.parametrize(
    ("service", "body", "seconds"),
    [
        ("discord", '{"retry_after": 0.25}', 0.25),
        ("telegram", '{"ok": false, "parameters": {"retry_after": 33}}', 33),
        ("discord", '{"retry_after": 1e300}', 86_400),
        ("discord", '{"retry_after": "soon"}', None),
        ("telegram", '{"parameters": {"retry_after": -1}}', None),
    ],
)
async def test_a_wait_in_the_body_is_passed_on(rig, service, body, seconds):
    assert (await answered(rig, service, Answer(429, body))).retry_after == seconds


@pytest.mark.parametrize("service", ["slack", "discord", "telegram", "ntfy"])
async def test_a_success_that_cannot_be_read_is_a_retry(rig, service):
    for answer, words in [
        (Answer(200), "empty"),
        (Answer(200, "<html>Sign in</html>"), "HTML"),
        (Answer(200, "ok" + " " * 500_000), "too large"),
        (Answer(200, "ok", headers={"content-length": "99"}), "cut off"),
    ]:
        outcome = await answered(rig, service, answer)
        assert outcome.verdict is Verdict.RETRY
        assert words in outcome.reason


@pytest.mark.parametrize("service", SERVICES)
async def test_a_reason_never_quotes_the_reply(rig, service):
    quoting = json.dumps({"code": "hush", "description": "hush", "error": {"code": "hush"}})
    for body in ("hush", quoting):
        assert "hush" not in (await answered(rig, service, Answer(400, body))).reason


async def test_a_slack_channel_from_overrides_never_disables_the_device(rig):
    changes = {"slack": {"channel": "#typo"}}
    outcome = await answered(rig, "slack", Answer(404, "channel_not_found"), overrides=changes)
    assert outcome.verdict is Verdict.REJECTED


async def test_an_ntfy_token_goes_to_its_own_device_only(rig):
    rig.simulator.tokens["ada"] = "tk_1"
    assert (await rig.arrival(ada(rig, "ntfy"))).request.headers["authorization"] == "Bearer tk_1"
    assert "authorization" not in (await rig.arrival()).request.headers


async def test_a_device_with_no_service_is_rejected(rig):
    assert (await rig.send(rig.recipient(secret=None))).verdict is Verdict.REJECTED
    assert rig.simulator.attempts == []


async def test_a_non_public_address_is_rejected_by_default(rig):
    rig.configure(allow=[])
    assert "[network] allow" in (await rig.send()).reason
    assert rig.simulator.connections == 0


async def test_the_origin_holds_nothing_of_the_path(rig):
    assert (
        rig.provider.origin("https://api.telegram.org/bot1:hush/sendMessage")
        == "https://api.telegram.org:443"
    )


@pytest.mark.parametrize("body", ['{"retry_after": 1, "global": true}', "<html>Banned</html>"])
async def test_discords_limits_on_the_sender_are_not_personal(rig, body):
    outcome = await answered(rig, "discord", Answer(429, body))
    assert (outcome.verdict, outcome.personal) == (Verdict.THROTTLED, False)
