"""Preferences, categories, digests and dry runs through the SDK and the command line."""

import json
import shlex

import pytest

from harness import eventually
from tidings import Tidings
from tidings.cli import main
from tidings.client import BadArgument, NotFound


@pytest.fixture
def tidings(api, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"URL": api.url, "API_KEY": api.key, "APP": api.app}.items():
        monkeypatch.setenv(f"TIDINGS_{name}", value)

    def run(line, expect=0):
        code, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert code == expect, err
        return json.loads(out) if "--json" in line else out + err

    return run


def test_the_sdk_covers_preferences_categories_and_dry_runs(api):
    with Tidings(api.url, api.key, app=api.app) as sdk:
        assert sdk.set_default_preferences(channels={"sms": False}) == sdk.get_default_preferences()
        promo = sdk.set_category("promo", label="Offers", defaults={"push": False})
        assert [sdk.get_category("promo")] == list(sdk.categories()) == [promo]
        chosen = sdk.set_preferences("ada", categories={"promo": {"inbox": False}})
        assert chosen == sdk.get_preferences("ada") and chosen.categories == {"promo": {"inbox": False}}
        (row,) = sdk.category_choices("ada")
        assert {channel for channel, on in row.channels.items() if not on} == {"inbox", "push", "sms"}

        send = {"to": {"users": ["ada"]}, "title": "Hi", "category": "promo"}
        assert [d.reason for d in sdk.dry_run(**send).deliveries] == ["preference"]
        assert sdk.dry_run_post(id=1, author="ada", title="Hi").audience == 0
        with pytest.raises(BadArgument, match="`dry_run`"):
            sdk.send(dry_run=True, **send)
        assert list(sdk.notifications()) == []
        sdk.delete_category("promo")
        with pytest.raises(NotFound):
            sdk.get_category("promo")


def test_preferences_and_categories_are_set_and_shown(tidings):
    assert "Every channel is on" in tidings("preferences")
    assert "sms" in tidings("preferences defaults --off sms")
    assert "Offers" in tidings("categories set promo --label Offers --off push,chat")
    assert tidings("categories set promo --reset chat --json")["defaults"] == {"push": False}
    assert tidings("categories set receipts --required --json") == tidings("categories show receipts --json")
    assert "Offers" in tidings("categories")
    tidings("preferences set ada --off email")
    assert "inbox, push, webhook, chat" in tidings("preferences set ada --category promo --on push")
    shown = tidings("preferences show ada --json")
    assert (shown["channels"], shown["categories"]) == ({"email": False}, {"promo": {"push": True}})
    assert "only one of" in tidings("preferences set ada --on push --off push", 2)
    assert "--on" in tidings("preferences set ada", 2)
    tidings("categories delete promo")
    assert "promo" not in tidings("categories")


def test_send_takes_templates_digests_critical_and_a_dry_run(tidings, api, hooks):
    api.post("/v1/users/ada/devices", {"platform": "webhook", "url": hooks.url("/ada")})
    api.put("/v1/templates/hi", {"title": "Hi {{ data.who }}"})
    tidings("topics subscribe news ada bob")
    assert "hi" in tidings("topics set news --template hi")
    tidings("preferences set bob --off inbox")
    foretold = tidings("""send -t news --payload '{"who": "you"}' --dry-run""")
    assert all(words in foretold for words in ("2 recipients", "Nothing was sent", "Hi you", "preference"))
    assert tidings("post --id 1 --author ada Hi --dry-run --json")["state"] == "dry_run"
    assert api.items("/v1/notifications") == []

    code = tidings("send -u ada 424242 -c webhook --critical --wait --json")
    assert (code["critical"], code["priority"], code["title"]) == (True, "high", None)
    assert "needs --digest" in tidings("send -u ada Hi --digest-at 09:00", 2)
    gather = "-c webhook --digest k --digest-window 0.01 --digest-template hi --track-links"
    member = tidings(f"""send -u ada --template hi --payload '{{"who": "all"}}' {gather} --wait --json""")
    successor = eventually(lambda: api.deliveries(member["id"])[0]["successor"])
    assert f"digested: see {successor}" in tidings(f"status {member['id']} -d")
    assert hooks.wait(2)[1].payload["data"]["title"] == "Hi all"
    assert "went into a digest" in tidings(f"""send -u ada Hi --payload '{{"who": "me"}}' {gather} --wait""")
    held = api.send(users=["ada"], channels=["webhook"], digest={"key": "later", "window": 3600})
    assert "Delayed: 1 delivery. For ada: digest" in tidings(f"status {held} --wait --timeout 0.05", 5)
