"""The plugin, as an outside project meets it."""

import subprocess
import sys

SHOP = """
from tidings import Tidings

def ship(customer):
    with Tidings() as tidings:
        tidings.send(
            to={"users": [customer]}, channels=["inbox", "push", "email"], title="On its way",
            body="Order 1042", attachments=[{"filename": "receipt.pdf", "content": b"%PDF"}],
        )
"""
TESTS = """
from shop import ship

def test_passes(tidings):
    tidings.add_user("reader-1", devices=["apns"])
    ship("reader-1")
    assert tidings.assert_sent("reader-1", "email", containing="1042").attachments == {"receipt.pdf": b"%PDF"}
    assert tidings.assert_sent("reader-1", "push").title == "On its way"
    tidings.assert_not_sent("reader-1", "sms")

def test_starts_clean(tidings):
    assert tidings.sent() == list(tidings.client.users()) == []

def test_fails(tidings):
    ship("reader-1")
    tidings.assert_sent("reader-1", "push")
"""


def run_pytest(folder):
    environment = {"TIDINGS_APP": "production", "TIDINGS_DATABASE_URL": "not for the sandbox"}
    command = [sys.executable, "-m", "pytest", "-q"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_a_project_gets_the_fixture_with_no_settings(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "test_shop.py").write_text(TESTS)
    report = run_pytest(tmp_path)
    assert "1 failed, 2 passed" in report, report
    assert "Expected one message with user='reader-1', channel='push'; found 0." in report
    assert "push to reader-1: 'On its way' is suppressed: no_address" in report
    assert "testing/app.py" not in report


def test_a_project_that_does_not_use_it_loads_nothing_else(tmp_path):
    (tmp_path / "test_other.py").write_text("""import sys
def test_modules():
    ours = {name for name in sys.modules if name.startswith(("tidings", "httpx"))}
    assert ours == {"tidings", "tidings.testing", "tidings.testing.plugin"}
""")
    assert "1 passed" in run_pytest(tmp_path)
