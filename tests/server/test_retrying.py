"""What follows an attempt that failed."""

import time
from itertools import pairwise

from senders import hooked, provider, token_of, tries, with_phones

from harness import eventually
from tidings.simulator import Answer

HOOK = ["webhook"]


def test_retries_back_off_and_keep_their_id(launch, hooks):
    server = launch(retry={"base_delay": 0.1})
    hooks.fail("/a-0", times=3)
    sent = server.deliver(users=hooked(server, hooks, "a", 1), channels=HOOK)
    assert tries(server, sent["id"]) == ["failed", "failed", "failed", "accepted"]
    assert len({call.id for call in hooks.attempts}) == 1
    for (earlier, later), least in zip(pairwise(hooks.attempts), (0.07, 0.14, 0.29), strict=True):
        assert later.at - earlier.at >= least


def test_a_retry_waits_for_retry_after_across_a_restart(launch, hooks):
    server = launch()
    hooks.throttle("/a-0", retry_after=3)
    sent = server.send(users=hooked(server, hooks, "a", 1), channels=HOOK)
    (delayed,) = eventually(lambda: server.deliveries(sent, status="delayed"))
    assert (delayed["reason"], bool(delayed["scheduled_for"])) == ("HTTP 429", True)
    server.kill()
    server.start().finished(sent)
    assert tries(server, sent) == ["throttled", "accepted"]
    assert hooks.attempts[1].at - hooks.attempts[0].at >= 2.99


def test_only_the_device_that_failed_is_tried_again(api, hooks):
    for path in ("/good", "/flaky"):
        api.post("/v1/users/ada/devices", {"platform": "webhook", "url": hooks.url(path)})
    hooks.fail("/flaky", times=2)
    assert api.deliver(users=["ada"], channels=HOOK)["counts"] == {"webhook": {"dispatched": 1}}
    assert sorted(call.path for call in hooks.attempts) == ["/flaky", "/flaky", "/flaky", "/good"]


def test_max_retries_ends_a_delivery_and_an_explicit_retry_starts_afresh(api, hooks):
    hooks.fail("/a-0", times=5)
    sent = api.deliver(users=hooked(api, hooks, "a", 2), channels=HOOK)["id"]
    assert api.outcomes(sent) == {"a-0": ("exhausted", "HTTP 500"), "a-1": ("dispatched", None)}
    assert tries(api, sent, user="a-0") == ["failed"] * 3
    api.post(f"/v1/notifications/{sent}/retry")
    assert api.finished(sent)["counts"] == {"webhook": {"dispatched": 2}}
    assert [call.path for call in hooks.received] == ["/a-1", "/a-0"]


def test_throttling_spends_no_retries(api, hooks):
    hooks.throttle("/a-0", times=4)
    hooks.fail("/a-0", times=2)
    sent = api.deliver(users=hooked(api, hooks, "a", 1), channels=HOOK)
    assert tries(api, sent["id"]) == ["throttled"] * 4 + ["failed"] * 2 + ["accepted"]


def test_an_outage_spends_no_retries(api, outside):
    users = hooked(api, outside.hooks, "a", 1)
    outside.run(outside.hooks.stop())
    sent = api.send(users=users, channels=HOOK)
    eventually(lambda: len(tries(api, sent)) > 3)
    outside.run(outside.hooks.start())
    assert api.finished(sent)["counts"] == {"webhook": {"dispatched": 1}}
    assert set(tries(api, sent)[:-1]) == {"unreachable"}


def test_a_mute_is_honoured_by_a_retry(api, hooks):
    hooked(api, hooks, "a", 1)
    hooks.script("/a-0", Answer(500, hang=True))
    sent = api.send(topics=["a"], channels=HOOK)
    hooks.wait(1, attempts=True)
    api.put("/v1/topics/a/subscribers/a-0", {"muted": True})
    hooks.release()
    api.finished(sent)
    assert (api.outcomes(sent), len(hooks.attempts)) == ({"a-0": ("suppressed", "muted")}, 1)


def test_the_ttl_ends_a_wait_that_would_outlast_it(api, hooks):
    hooks.throttle("/a-0", retry_after=3600)
    sent = api.deliver(users=hooked(api, hooks, "a", 1), channels=HOOK, ttl=0.5)
    assert api.outcomes(sent["id"]) == {"a-0": ("expired", "ttl")}


def test_deliveries_expire_while_their_provider_is_down(launch, outside):
    server = launch(**outside.settings)
    with_phones(server, "a", 1100)
    outside.run(outside.apns.stop())
    sent = server.deliver(topics=["a"], channels=["push"], ttl=1)
    assert sent["counts"] == {"push": {"expired": 1100}}
    assert set(server.outcomes(sent["id"]).values()) == {("expired", "ttl")}


def test_410_disables_the_device(api, hooks):
    users = hooked(api, hooks, "a", 1)
    hooks.gone("/a-0")
    assert tries(api, api.deliver(users=users, channels=HOOK)["id"]) == ["gone"]
    assert [device["active"] for device in api.items("/v1/users/a-0/devices")] == [False]
    again = api.deliver(users=users, channels=HOOK)
    assert (api.outcomes(again["id"]), len(hooks.attempts)) == ({"a-0": ("suppressed", "device_disabled")}, 1)


def test_410_spares_a_webhook_that_was_registered_again_meanwhile(api, hooks):
    hooks.script("/a-0", Answer(410, hang=True))
    sent = api.send(users=hooked(api, hooks, "a", 1), channels=HOOK)
    hooks.wait(1, attempts=True)
    api.post("/v1/users/a-0/devices", {"platform": "webhook", "url": hooks.url("/a-0")})
    hooks.release()
    api.finished(sent)
    assert [device["active"] for device in api.items("/v1/users/a-0/devices")] == [True]


def test_410_from_apns_disables_only_a_token_registered_before_it_died(launch, outside):
    server = launch(**outside.settings)
    users = with_phones(server, "old", 1)
    died = outside.apns.gone_at = time.time() + 0.002
    eventually(lambda: time.time() > died + 0.002)
    users += with_phones(server, "new", 1)
    outside.apns.gone("*")
    assert server.deliver(users=users, channels=["push"])["counts"] == {"push": {"exhausted": 2}}
    assert [server.items(f"/v1/users/{user}/devices")[0]["active"] for user in users] == [False, True]


def test_bad_credentials_pause_the_provider_and_disable_nothing(launch, outside):
    server = launch(**outside.settings, retry={"base_delay": 0.02, "max_retries": 0})
    users = with_phones(server, "a", 20)
    outside.apns.script("*", Answer(403, "InvalidProviderToken"), times=None)
    sent = server.send(users=users, channels=["push"])
    eventually(lambda: provider(server, "ios")["state"] == "down")
    assert "InvalidProviderToken" in provider(server, "ios")["last_error"]
    outside.apns.clear_scripts()
    assert server.finished(sent)["counts"] == {"push": {"dispatched": 20}}
    assert sorted(push.token for push in outside.apns.received) == sorted(map(token_of, users))
    assert server.sql("SELECT count(*) FROM devices WHERE disabled IS NOT NULL") == [(0,)]
