// One stage of a rollout, as a column of members.

/** @import { Member, Rollout, Stage } from "contract" */
/** @import { List } from "./api.js" */
/** @import { StageMembers } from "./stage-members.js" */
import { memberCounts, shareBar } from "./charts.js";
import { h } from "./dom.js";
import { link } from "./links.js";
import { memberActions, needsApproval, stageActions } from "./rollout-actions.js";
import { clock, parseSpan } from "./time.js";
import { badge } from "./widgets.js";
import { signedBy, targetOf, toneOf, words } from "./words.js";

/**
 * @param {Rollout} rollout
 * @param {{stage: Stage, reader: StageMembers, members: List<Member>}} column
 * @param {() => void} refresh
 */
export function stageColumn(rollout, { stage, reader, members }, refresh) {
  const counts = memberCounts(stage.counts);
  const soakEnd = soakEndOf(rollout, stage);
  const filters = counts.map(([state, size]) => {
    const onclick = () => {
      reader.toggle(state);
      refresh();
    };
    return h(
      "button",
      {
        type: "button",
        class: "filter",
        "data-key": state,
        "aria-pressed": String(state === reader.state),
        onclick,
      },
      h("span", { class: `dot ${toneOf(state)}` }),
      `${size.toLocaleString()} ${words(state).toLowerCase()}`,
    );
  });
  return h(
    "section",
    { class: "card stage", "data-key": stage.name, "aria-label": `Stage ${stage.name}` },
    h("div", { class: "row apart" }, h("h2", {}, stage.name), badge(phaseOf(rollout, stage))),
    h("p", { class: "muted small" }, settingsOf(stage)),
    shareBar(counts),
    h("div", { class: "chips" }, filters),
    soakEnd && h("p", { class: "soak" }, "Soak ends in ", clock("countdown", soakEnd)),
    stage.decision &&
      h("p", { class: "small" }, `${words(stage.decision.result)} ${signedBy(stage.decision)}`),
    stage.verdict && h("p", { class: "small" }, `Gate: ${stage.verdict.result}, ${signedBy(stage.verdict)}`),
    h("div", { class: "row" }, stageActions(rollout, stage, refresh)),
    h(
      "ul",
      { class: "members" },
      members.items.map((member) => memberItem(rollout, member, refresh)),
    ),
    reader.pager.controls(members, refresh),
  );
}

/**
 * Worked out from the stage, because the rollout's `wait` may show a gate or a pause instead.
 * @param {Rollout} rollout @param {Stage} stage
 */
function soakEndOf(rollout, stage) {
  if (rollout.done || !stage.finished_at || stage.passed_at) return null;
  const end = Date.parse(stage.finished_at) + parseSpan(stage.soak);
  return end > Date.now() ? new Date(end).toISOString() : null;
}

/** @param {Rollout} rollout @param {Stage} stage */
function phaseOf(rollout, stage) {
  if (stage.passed_at) return "passed";
  if (stage.decision?.result === "rejected") return "rejected";
  if (rollout.done) return stage.started_at ? "ended" : "not_started";
  if (soakEndOf(rollout, stage)) return "soaking";
  if (stage.finished_at) return stage.gate && !stage.verdict ? "awaiting_verdict" : "finished";
  if (needsApproval(rollout, stage)) return "approval_required";
  return stage.started_at ? rollout.state : "pending";
}

/** @param {Stage} stage */
function settingsOf(stage) {
  const settings = [
    stage.selector !== "*" && stage.selector,
    `${stage.max_parallel} at a time`,
    stage.one_at_a_time_by && `one at a time per ${stage.one_at_a_time_by}`,
    stage.max_failures > 0 && `${stage.max_failures} may fail`,
    parseSpan(stage.soak) > 0 && `soak ${stage.soak}`,
    stage.gate && "gate",
  ];
  return settings.filter(Boolean).join(" · ");
}

/** @param {Rollout} rollout @param {Member} member @param {() => void} refresh */
function memberItem(rollout, member, refresh) {
  const { cluster, upgrade, error, skipped } = member;
  const problem = error?.vendor_message ?? (error ?? member.blockers[0] ?? member.wait)?.message;
  const note = skipped ? `Skipped ${signedBy(skipped)}` : problem;
  return h(
    "li",
    { "data-key": cluster },
    h(
      "div",
      { class: "row apart" },
      h(
        "span",
        {},
        upgrade ? link("upgrades", upgrade, cluster) : link("clusters", cluster),
        h("span", { class: "muted small" }, ` ${targetOf(member)}`),
      ),
      badge(member.state),
    ),
    note && h("p", { class: "muted small" }, note),
    h("div", { class: "row" }, memberActions(rollout, member, refresh)),
  );
}
