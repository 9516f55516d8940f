from crawled import name_of

from tidings.cli import main
from tidings.testing import Sandbox


def test_the_commands_show_a_reading_and_its_host(capsys, monkeypatch):
    with Sandbox() as sandbox, sandbox.app() as app:
        monkeypatch.setenv("TIDINGS_URL", sandbox.url)
        monkeypatch.setenv("TIDINGS_API_KEY", sandbox.key)
        shop = app.simulators.shop
        assert main(["prices", "read", shop.sell("/lamp", "59.00"), "--server"]) == 0
        assert "59.00 USD" in capsys.readouterr().out
        assert main(["prices", "read", shop.url("/gone"), "--server"]) != 0
        assert "not_found" in capsys.readouterr().out
        assert main(["prices", "hosts"]) == 0
        assert name_of(shop) in capsys.readouterr().out
