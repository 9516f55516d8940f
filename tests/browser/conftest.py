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
# Each profile gets a window, whose toolbar and address bar would each be a web page in a process of its own.
# The option replaces Playwright's, so the rest are those of its list that bear on traffic or on a page.
_FEATURES_OFF = """
    InitialWebUI WebUIReloadButton WebUIOmniboxPopup WebUIOmniboxAimPopup SpareRendererForSitePerProcess
    MediaRouter DialMediaRouteProvider GlobalMediaControls OptimizationHints NetworkTimeServiceQuerying
    AimEnabled PreconnectToSearch LensOverlay Translate HttpsUpgrades PaintHolding
    HttpsFirstBalancedModeAutoEnable ThirdPartyStoragePartitioning DestroyProfileOnBrowserClose
    AvoidUnnecessaryBeforeUnloadCheckSync AvoidCorsURLLoaderRestartOnRedirect
"""
_FIND_SERIOUS = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], iframes: false, preload: false });
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => [id, nodes.slice(0, 3).map(({ html }) => html.slice(0, 200))]);
}"""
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
        features = f"--disable-features={','.join(_FEATURES_OFF.split())}"
        browser = playwright.chromium.launch(executable_path=path, args=[*_NO_BACKGROUND_TRAFFIC, features])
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
    script = Axe().axe_script

    def accessible(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(script)
        assert page.evaluate(_FIND_SERIOUS) == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url

    return accessible


def pytest_collection_modifyitems(items):
    """The pages are the same on either database."""
    here = Path(__file__).parent
    items[:] = [item for item in items if not (item.path.is_relative_to(here) and "postgresql" in item.name)]
