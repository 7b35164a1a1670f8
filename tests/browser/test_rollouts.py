"""Following a rollout, and the operator's actions on it."""

import re

from playwright.sync_api import expect

from browser.stage import Console, Stage, unique
from service import Json


def roll_out(stage: Stage, canary: Json, prod: Json) -> tuple[Json, str, str]:
    """Gives a rollout of two stages, and the one cluster of each."""
    team = unique("team")
    first, second = (stage.cluster({"team": team, "env": env}) for env in ("dev", "prod"))
    request = {
        "name": team,
        "selector": f"team={team}",
        "upgrade": {"version": "1.34", "scope": "control_plane"},
        "stages": [{"name": "canary", "selector": "env=dev"} | canary, {"name": "prod"} | prod],
    }
    return stage.api.call("POST", "/rollouts", request, expect=202), first, second


def test_a_second_user_approves_a_stage(console: Console, stage: Stage) -> None:
    console.expected_failures = ["403"]
    rollout, first, second = roll_out(stage, {}, {"approval": True})
    stage.finish(first)
    console.open()
    console.page.get_by_role("link", name="Rollouts").click()
    console.page.get_by_role("link", name=rollout["name"]).click()
    canary, prod = console.region("Stage canary"), console.region("Stage prod")
    expect(canary.get_by_role("listitem")).to_have_text(re.compile(f"{first}.*Succeeded"))
    expect(prod.get_by_role("listitem")).to_have_text(re.compile(f"{second}.*Pending"))
    expect(console.page.get_by_role("note")).to_contain_text("Approval required")

    console.press("Approve", prod)
    console.press("Approve", console.dialog)
    expect(console.alert).to_contain_text("Your token may not do this")
    console.press("Go back")
    console.press("Sign out")

    approver = stage.token("approver")
    console.sign_in(approver["token"])
    console.act("Approve", prod, reason="CHG-1042")
    expect(prod).to_contain_text(f"Approved by {approver['name']}: CHG-1042")
    stage.finish(second)
    expect(console.state).to_have_text("Succeeded")


def test_a_stage_is_approved_again_after_a_waiver(console: Console, stage: Stage) -> None:
    rollout, first, second = roll_out(stage, {}, {"approval": True})
    console.open(f"rollouts/{rollout['id']}", stage.token("approver")["token"])
    prod = console.region("Stage prod")
    console.act("Approve", prod)
    expect(console.button("Approve", prod)).to_be_hidden()
    waiver = {"checks": ["nodes_ready"], "reason": "One node is being repaired"}
    stage.api.call("POST", f"/rollouts/{rollout['id']}/members/{second}/waive", waiver)
    stage.finish(first)

    expect(console.page.get_by_role("note")).to_contain_text("needs approval again")
    console.act("Approve", prod)
    stage.finish(second)
    expect(console.state).to_have_text("Succeeded")


def test_a_soak_counts_down_through_a_pause(console: Console, stage: Stage) -> None:
    rollout, first, _ = roll_out(stage, {"soak": "2h"}, {})
    stage.finish(first)
    console.open(f"rollouts/{rollout['id']}")
    countdown = console.region("Stage canary").get_by_role("timer")
    expect(countdown).to_have_text(re.compile(r"^1h 5\dm \d+s$"))

    console.act("Pause", reason="Checkout is slow")
    expect(console.state).to_have_text("Paused")
    assert stage.api.call("GET", f"/rollouts/{rollout['id']}")["pause_requested"]
    expect(countdown).not_to_have_text(countdown.inner_text())
    console.act("Resume")
    expect(console.state).to_have_text("Waiting")
    console.act("Cancel rollout")
    expect(console.state).to_have_text("Cancelled")
    expect(countdown).to_be_hidden()


def test_a_failed_member_is_skipped_after_a_gate(console: Console, stage: Stage) -> None:
    rollout, first, second = roll_out(stage, {"gate": {"timeout": "1h"}}, {})
    stage.sim.fault("operation", second, kind="fail", message="Quota CPUS exceeded.")
    stage.finish(first)
    console.open(f"rollouts/{rollout['id']}")
    console.act("Pass gate", console.region("Stage canary"))
    stage.finish(second)
    member = console.region("Stage prod").get_by_role("listitem")
    expect(member).to_contain_text("Quota CPUS exceeded.")
    expect(console.state).to_have_text("Needs attention")
    console.act("Skip", member, reason="It is being retired")
    expect(member).to_contain_text("Skipped by admin: It is being retired")


def test_a_higher_failure_budget_resumes_a_halted_rollout(console: Console, stage: Stage) -> None:
    rollout, first, _ = roll_out(stage, {}, {})
    stage.sim.fault("operation", first, kind="fail", message="Quota CPUS exceeded.")
    stage.finish(first)
    console.open(f"rollouts/{rollout['id']}")
    expect(console.alert).to_contain_text("Failure budget exceeded")
    console.press("Raise budget")
    console.dialog.get_by_label("Failures allowed").fill("1")
    console.press("Raise budget", console.dialog)
    expect(console.region("Stage canary")).to_contain_text("1 may fail")
    expect(console.alert).to_contain_text("Stage unproven")
    console.act("Skip", console.region("Stage canary"))
    expect(console.region("Stage prod").get_by_role("listitem")).to_contain_text("Running")
