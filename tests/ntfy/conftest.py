"""A topic with one subscriber, and ntfy's real clients."""

import importlib.util
import os
import shutil
from pathlib import Path

import httpx
import pytest

INSTALLED = Path(__file__).parents[2] / ".bench" / "ntfy" / "bin" / "ntfy"


def require(found, advice):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    return found


@pytest.fixture(scope="session")
def ntfy_program():
    found = shutil.which(INSTALLED) or shutil.which("ntfy")
    return require(found, "There is no `ntfy` on PATH. `bash .ci/run` installs it with micromamba.")


@pytest.fixture
def apprise_module():
    return require(importlib.util.find_spec("apprise"), "Apprise is missing: see requirements-dev.txt.").name


@pytest.fixture
def key(api):
    """A send-only key of an app where ada subscribes to `alerts`."""
    api.subscribe("alerts", ["ada"])
    return api.post("/v1/keys", {"scope": "send"})["key"]


@pytest.fixture
def publisher(api, key):
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=api.url, headers=headers, trust_env=False, verify=False) as client:
        yield client
