import shutil

import pytest

CHROMIUM = shutil.which("chromium")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    playwright.expect.set_options(timeout=60_000)  # It only turns a hang into a failure.
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """No test may cause a script error, break the page's policy, or let users' markup run."""
    page = browser.new_context(locale="en", reduced_motion="reduce").new_page()
    page.set_default_timeout(60_000)
    faults, page.expected_faults = [], ["status of 400"]
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: faults.append(line.text))
    page.on("request", lambda one: "//127.0.0.1:" in one.url or faults.append(one.url))
    yield page
    assert [one for one in faults if not any(text in one for text in page.expected_faults)] == []
    assert page.evaluate("window.ran") is None
    assert page.locator("main script, main img, dialog script, dialog img").count() == 0
    page.context.close()
