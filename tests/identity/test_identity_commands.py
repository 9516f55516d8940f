"""The commands, and through them the SDK."""

import json

import pytest
from visitors import Visitor, attempt

from harness import KEY, PUBLIC_URL
from tidings import Tidings
from tidings.cli import main


@pytest.fixture
def run(api, capsys, monkeypatch):
    monkeypatch.setenv("TIDINGS_API_KEY", KEY)

    def run(line):
        assert main([*line.split(), "--server", api.url, "--app", api.app]) == 0
        return capsys.readouterr().out

    return run


def test_a_token_is_made_listed_and_ended(api, run):
    first, second = (Visitor(api, run("token ada --expires-in 5m").strip()) for _ in range(2))
    (own,) = [session["id"] for session in first.items("/v1/me/sessions") if session["current"]]
    assert own in run("users sessions ada")
    run(f"users sessions ada --end {own}")
    assert (first.is_in(), second.is_in()) == (False, True)
    run("users sessions ada --end-all")
    assert not second.is_in() and json.loads(run("users export ada"))["sessions"] == []


def test_an_invite_is_printed_with_its_qr_code(api, run):
    assert len(run("invite ada").splitlines()) == 1
    link, *picture = run("invite ada --qr").splitlines()
    assert link.startswith(f"{PUBLIC_URL}/app#invite=") and len(picture) > 15 and "█" in picture[0]
    assert attempt(api, "redeem", code=link.partition("=")[2]).json()["user"] == "ada"


def test_the_sdk_opens_registration(api):
    with Tidings(api.url, KEY) as client:
        assert client.set_account_policy(api.app, registration=True) == client.get_account_policy(api.app)
        assert client.set_account_policy(api.app, address_changes=True).registration
