"""Markup from users and vendors is shown as text, and other sites cannot use the session."""

import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from browser.stage import Console, Stage

MARKUP = '<img src="/planted" onerror="alert(1)"><b id="planted">bold</b>'


def test_markup_from_a_vendor_or_an_operator_stays_text(console: Console, stage: Stage) -> None:
    console.expected_failures = ["422"]
    name = stage.cluster()
    stage.sim.fault("operation", name, kind="fail", message=MARKUP)
    upgrade = stage.api.start(name, version="1.34", reason=MARKUP)
    stage.finish(name)
    console.open(f"upgrades/{upgrade.id}")
    expect(console.alert.get_by_role("blockquote")).to_contain_text(MARKUP)
    expect(console.region("Details")).to_contain_text(MARKUP)
    expect(console.page.locator("main img, #planted")).to_have_count(0)

    console.visit(f"?selector={quote(MARKUP)}")
    expect(console.page.get_by_label("Label selector")).to_have_value(MARKUP)
    expect(console.alert).to_contain_text("selector")
    expect(console.page.locator("main img, #planted")).to_have_count(0)


def test_markup_in_a_label_stays_text(console: Console, stage: Stage) -> None:
    """The API refuses such a label, so the test puts it into the answer."""
    name = stage.cluster()
    cluster = stage.api.call("GET", f"/clusters/{name}") | {"labels": {"note": MARKUP}}
    console.page.route(f"**/v1/clusters/{name}", lambda route: route.fulfill(json=cluster))
    console.open(f"clusters/{name}")
    expect(console.region("Details")).to_contain_text(f"note={MARKUP}")
    expect(console.page.locator("main img, #planted")).to_have_count(0)


def test_a_name_in_a_link_cannot_reach_another_path(console: Console, stage: Stage) -> None:
    console.expected_failures = ["404", "422"]
    name = quote("../tokens?limit=1#", safe="")
    console.open(f"clusters/{name}")
    expect(console.alert).to_be_visible()
    assert f"{stage.api.origin}/v1/clusters/{name}" in console.requests
    assert console.reads("/v1/tokens") == []


def test_the_policy_forbids_markup_from_strings(console: Console) -> None:
    page = console.page.context.new_page()
    page.goto(console.api.origin)
    attempt = "() => { try { document.body.innerHTML = '<p>' } catch (e) { return e.message } }"
    assert "TrustedHTML" in page.evaluate(attempt)


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Another site</title><body>")


@pytest.fixture
def other_site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}/"
        server.shutdown()


def test_another_site_cannot_act_for_someone_signed_in(
    console: Console, stage: Stage, other_site: str
) -> None:
    upgrade = stage.api.start(stage.cluster(), version="1.34")
    cancel = f"{stage.api.origin}/v1/upgrades/{upgrade.id}/cancel"
    console.open(f"upgrades/{upgrade.id}")
    other = console.page.context.new_page()
    other.goto(other_site)

    read = """(url) => fetch(url, {method: 'POST', credentials: 'include'})
        .then(() => 'read', () => 'hidden')"""
    assert other.evaluate(read, cancel) == "hidden"

    frame = "(src) => document.body.append(Object.assign(document.createElement('iframe'), {src}))"
    with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
        other.evaluate(frame, f"{stage.api.origin}/")

    submit = """(action) => document.body
        .appendChild(Object.assign(document.createElement('form'), {action, method: 'POST'}))
        .submit()"""
    with other.expect_response(lambda it: it.request.is_navigation_request()) as answer:
        other.evaluate(submit, cancel)
    assert answer.value.status == 401
    assert not upgrade.now()["cancel_requested"]
