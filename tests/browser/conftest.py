"""One service and one Chromium for all tests. Each test has a browser profile of its own."""

import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, BrowserContext, expect, sync_playwright

from browser.stage import Console, Stage
from service import service
from simulator import simulator

# Only keeps a broken test from hanging.
TIMEOUT_MS = 60_000


@pytest.fixture(scope="session")
def stage() -> Iterator[Stage]:
    with simulator("--manual", "--no-quotas") as sim, service(sim.origin) as api:
        account = sim.account("gke") | {"name": "gke", "rate_limit": 1000}
        api.call("POST", "/accounts", account | {"in_cluster_checks": True}, expect=201)
        yield Stage(api, sim)


@pytest.fixture(scope="session")
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "put chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=TIMEOUT_MS)
    # No name resolves, so nothing can leave this machine, whatever a page asks for.
    flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def profile(chromium: Browser) -> Iterator[BrowserContext]:
    with chromium.new_context(locale="en-GB", reduced_motion="reduce") as context:
        context.set_default_timeout(TIMEOUT_MS)
        yield context


@pytest.fixture
def console(profile: BrowserContext, stage: Stage) -> Iterator[Console]:
    """Fails any test that meets a script error, a CSP violation or a request to another origin."""
    console = Console(profile.new_page(), stage.api)
    yield console
    assert console.errors_and_foreign_requests() == []
