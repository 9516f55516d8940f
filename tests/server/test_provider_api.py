"""Providers that an app sets through the API."""

from collections import Counter

from connected import alarms, attempts, connect, mail, neighbour, person, section_of
from problems import refused

from embedded import audited, names
from tidings.simulator import (
    ANY,
    ApnsSimulator,
    FcmSimulator,
    OneSignalSimulator,
    SmtpSimulator,
    TwilioSimulator,
)


def put(api, name, section):
    return api.http.put(f"/v1/providers/{name}", json=section)


def test_secrets_are_encrypted_at_rest_and_never_returned(api, shared_server, simulate, certificates):
    secret_keys = {
        ApnsSimulator(certificates): "key",
        FcmSimulator(certificates): "service_account",
        OneSignalSimulator(): "api_key",
        SmtpSimulator(certificates): "password",
        TwilioSimulator(): "auth_token",
    }
    for simulator, key in secret_keys.items():
        section = section_of(simulate(simulator))
        path, secret = f"/v1/providers/{section['type']}", section[key]
        assert api.put(path, section)["settings"] == {
            name: value for name, value in section.items() if name != key
        } | {"app": api.app}
        assert api.post(f"{path}/check")["ok"] is True
        seen = (
            f"{api.items('/v1/providers')}{shared_server.sql('SELECT * FROM providers')}{shared_server.log()}"
        )
        assert "PRIVATE KEY" not in seen
        assert str(secret) not in seen


def test_a_check_says_what_is_wrong_or_that_there_is_no_way_to_tell(api, simulate):
    connect(api, "sms", simulate(TwilioSimulator()), auth_token="0" * 32)
    checked = api.post("/v1/providers/sms/check")
    assert (checked["ok"], "20003" in checked["detail"]) == (False, True)
    assert api.post("/v1/providers/webhook/check") == {"ok": None, "detail": None}
    refused(api.http.post("/v1/providers/other/check"), 404)


def test_a_bad_section_is_refused_and_changes_nothing(api, simulate, certificates):
    smtp, apns = connect(api, "mail", simulate(SmtpSimulator())), simulate(ApnsSimulator(certificates))
    before = api.items("/v1/providers")
    for name, section, status, *named in [
        ("ios", apns.section, 422, "key_file", "API"),
        ("mail", smtp.section | {"colour": "red"}, 422, "colour"),
        ("mail", smtp.section | {"app": "default"}, 422, "app"),
        ("mail", smtp.section | {"fallback": "webhook"}, 422, "fallback"),
        ("mail", section_of(apns), 409, "type"),
        ("other", {"type": "pigeon"}, 422, "type"),
        ("other", [], 422),
        ("events", smtp.section, 422, "reserved"),
        ("webhook", {"type": "webhook"}, 409, "built in"),
    ]:
        refused(put(api, name, section), status, *named)
    assert api.items("/v1/providers") == before


def test_endpoints_are_held_to_the_guard(embed, simulate, certificates):
    server = embed(network={})
    for simulator in (
        ApnsSimulator(certificates),
        FcmSimulator(certificates),
        TwilioSimulator(),
        SmtpSimulator(),
    ):
        refused(put(server, "own", section_of(simulate(simulator))), 422, "[network] allow")
        assert simulator.connections == 0


def test_two_apps_may_use_one_name(api, simulate):
    other = neighbour(api)
    ours, theirs = (connect(app, "mail", simulate(SmtpSimulator())) for app in (api, other))
    mail(api, "ada")
    mail(other, "bob")
    other.delete("/v1/providers/mail")
    mail(api, "cy")
    assert [m.recipient for m in ours.received] == ["ada@example.com", "cy@example.com"]
    assert [m.recipient for m in theirs.received] == ["bob@example.com"]


def test_replacing_a_provider_while_it_sends_loses_and_repeats_nothing(api, simulate):
    old, new = connect(api, "mail", simulate(SmtpSimulator()), rate=50), simulate(SmtpSimulator())
    old.delay(ANY, 0.05)
    sent = api.send(users=[person(name) for name in names(300)], channels=["email"])
    old.wait(5)
    connect(api, "mail", new)
    api.finished(sent)
    assert new.received
    assert Counter(m.recipient for m in old.received + new.received) == {
        f"{n}@example.com": 1 for n in names(300)
    }
    assert audited(api, sent) == {"email": {"dispatched": 300}}


def test_work_for_a_deleted_provider_waits_for_another_of_its_type(api, simulate):
    smtp, twilio = connect(api, "out", simulate(SmtpSimulator())), simulate(TwilioSimulator())
    api.post("/v1/queues/pause", {"provider": "out"})
    waiting = api.send(users=[person("ada")], channels=["email"])
    api.delete("/v1/providers/out")
    api.post("/v1/queues/resume", {"provider": "out"})
    for method in ("GET", "DELETE"):
        refused(api.http.request(method, "/v1/providers/out"), 404)
    assert api.outcomes(mail(api, "bob")) == {"bob": ("suppressed", "no_provider")}
    refused(put(api, "out", twilio.section), 409, "smtp", "Cancel")

    connect(api, "out", smtp)
    assert api.finished(waiting)["counts"] == {"email": {"dispatched": 1}}
    api.delete("/v1/providers/out")
    connect(api, "out", twilio)


def test_a_fallback_cannot_be_deleted_from_under_its_provider(api, simulate):
    smtp = connect(api, "spare", simulate(SmtpSimulator()))
    connect(api, "main", smtp, fallback="spare")
    refused(api.http.delete("/v1/providers/spare"), 409, "fallback", "main")
    assert attempts(api, mail(api, "ada")) == [("main", "accepted")]


def test_providers_survive_a_restart_and_one_that_no_longer_passes_can_be_deleted(launch, simulate):
    server, smtp = launch(), simulate(SmtpSimulator())
    for name in ("deleted", "mail", "bulk"):
        connect(server, name, smtp)
    server.delete("/v1/providers/deleted")
    key = server.get("/v1/webpush/key")
    server.kill()
    server.start()
    assert attempts(server, mail(server, "ada")) == [("mail", "accepted")]
    assert (server.get("/v1/webpush/key"), alarms(server)) == (key, [])

    server.kill()
    del server.settings["network"]
    server.start()
    assert ["[network] allow" in line for line in alarms(server)] == [True, True]
    server.delete("/v1/providers/mail")
