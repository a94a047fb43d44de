import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (e) => console.error("CSP", e.violatedDirective))
"""


# Playwright keeps an event loop running in this thread, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        if os.environ.get("REQUIRE_CHROMIUM"):
            pytest.fail("chromium was not found on the PATH.")
        pytest.skip("Chromium is not installed, so the console's page is not tested")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def expected_errors():
    """Chromium logs each failed request, so a test that wants one names it here."""
    return []


@pytest.fixture
def page(browser, cleanup, expected_errors):
    """Fails its test on any error or policy violation. It closes before the servers stop."""
    context = browser.new_context(locale="en-US", timezone_id="Asia/Kathmandu")
    context.add_init_script(REPORT_VIOLATIONS)
    page, errors = context.new_page(), []
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    seen = list(errors)
    context.close()
    assert [text for text in seen if not any(part in text for part in expected_errors)] == []
