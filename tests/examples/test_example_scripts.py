"""The examples that are scripts, run as their READMEs say. tests/browser runs the Django site."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("address", "wrong_tries", "exit_code"), [("ada@example.com", 2, 0), ("+12025550101", 3, 1)]
)
def test_a_code_arrives_and_may_be_tried_three_times(tidings, address, wrong_tries, exit_code):
    command = [sys.executable, EXAMPLES / "sign_in_code" / "sign_in.py", address]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as program:
        assert program.stdout.read(6) == "Code: "
        [code] = re.findall(r"\d{6}", tidings.assert_sent(address=address).body)
        output, _ = program.communicate("wröng\n" * wrong_tries + f"{code}\n", timeout=60)
    assert (program.returncode, "Signed in" in output) == (exit_code, exit_code == 0)
    [stored] = tidings.client.notifications()
    assert (stored.critical, stored.priority, stored.body) == (True, "high", None)


def test_a_fed_drop_alerts_the_customer_and_a_bad_price_is_named(tidings, tmp_path):
    folder = shutil.copytree(EXAMPLES / "shop_prices", tmp_path / "shop")
    catalogue = folder / "catalogue.csv"

    def shop(*words):
        done = subprocess.run([sys.executable, folder / "shop.py", *words], capture_output=True, text=True)
        return done.returncode, done.stderr

    assert shop("feed") == shop("watch", "ada", "kettle", "45") == (0, "")
    catalogue.write_text(catalogue.read_text().replace("49.90", "44.00").replace("8.50", "ask"))
    exit_code, complaint = shop("feed")
    assert exit_code == 1 and complaint.startswith("mug: ")
    alert = tidings.wait_for("ada", "inbox", category="price_drop")
    assert (alert.data["price"], alert.url) == ("44.00", "https://shop.example/products/kettle")
