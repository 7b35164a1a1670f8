"""Swagger UI, as a newcomer uses it."""

from playwright.sync_api import expect

from browser.stage import Console, Stage


def test_try_it_out_calls_the_api(console: Console, stage: Stage) -> None:
    page, name = console.page, stage.cluster()
    page.goto(f"{stage.api.origin}/docs")
    console.press("Authorize")
    credentials = page.locator(".modal-ux")
    credentials.get_by_role("textbox").fill(stage.api.token)
    credentials.get_by_role("button", name="Apply credentials").click()
    credentials.get_by_text("Close", exact=True).click()

    operation = page.locator(".opblock[id$='-get_cluster']")
    operation.locator(".opblock-summary-control").click()
    # "Try it out" is on from the start.
    operation.get_by_placeholder("name").fill(name)
    console.press("Execute", operation)
    answer = operation.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text(f'"name": "{name}"')
