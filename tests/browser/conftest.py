"""Pages in a real Chromium, against servers on SQLite."""

import asyncio
import os
import re
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

_NO_BACKGROUND_TRAFFIC = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`))"""


@pytest.fixture(scope="session")
def chromium():
    """The browser, and the event loop that Playwright runs in this thread."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no `chromium` on PATH.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_NO_BACKGROUND_TRAFFIC)
        loop = asyncio.get_running_loop()
        yield browser, loop
        asyncio._set_running_loop(loop)
        browser.close()


@pytest.fixture
def browser(chromium):
    """Playwright leaves its loop marked as running, which would stop the async tests that come after."""
    browser, loop = chromium
    asyncio._set_running_loop(loop)
    yield browser
    asyncio._set_running_loop(None)


@pytest.fixture
def tolerated():
    """Patterns of the console errors that a test provokes on purpose, such as "status of 422"."""
    return []


@pytest.fixture
def new_context(browser, tolerated):
    """Makes a browser profile, with Playwright's options. Any error in its tabs fails the test."""
    contexts, errors = [], []

    def note(message):
        if message.type == "error":
            errors.append(f"{message.text} ({message.location['url']})")

    def new_context(**options):
        context = browser.new_context(**{"locale": "en-GB", "timezone_id": "UTC"} | options)
        context.set_default_timeout(20_000)
        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("console", note)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        contexts.append(context)
        return context

    yield new_context
    for context in contexts:
        context.close()
    assert [error for error in errors if not any(re.search(pattern, error) for pattern in tolerated)] == []


@pytest.fixture
def page(new_context):
    return new_context().new_page()


@pytest.fixture(scope="session")
def accessible():
    """Asserts that axe finds nothing serious on a page, and that the page does not scroll sideways."""
    axe = Axe()

    def accessible(page):
        options = {"resultTypes": ["violations"], "iframes": False, "preload": False}
        found = axe.run(page, options=options).response["violations"]
        serious = [
            (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
            for violation in found
            if violation["impact"] in ("serious", "critical")
        ]
        assert serious == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url

    return accessible


@pytest.fixture
def sign_in(page):
    """Opens the console with a client's key and app, in `page` or in another tab."""

    def sign_in(api, tab=page):
        tab.goto(f"{api.url}/console")
        tab.get_by_label("Key").fill(api.key)
        tab.get_by_role("button", name="Sign in").click()
        tab.wait_for_url("**/console")
        if api.app:
            tab.goto(f"{api.url}/console/switch")
            while not (row := tab.locator(f'form:has([name=app][value="{api.app}"]) button')).count():
                tab.goto(api.url + tab.get_by_role("link", name="Next page").get_attribute("href"))
            row.click()
            tab.wait_for_url("**/console")
        return tab

    return sign_in


def pytest_collection_modifyitems(items):
    """The pages are the same on either database."""
    here = Path(__file__).parent
    items[:] = [item for item in items if not (item.path.is_relative_to(here) and "postgresql" in item.name)]
