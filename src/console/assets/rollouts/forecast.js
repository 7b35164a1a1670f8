// When each stage ran, or is expected to run.

/** @import { Rollout, StoredRolloutPlan } from "contract" */
/** @import { Period, Row } from "../parts/gantt.js" */
import { link } from "../lib/route.js";
import { formatMoment, parseSpan } from "../lib/time.js";
import { h } from "../lib/view.js";
import { count } from "../lib/words.js";
import { gantt } from "../parts/gantt.js";
import { notice } from "../parts/notices.js";
import { card } from "../parts/widgets.js";

/**
 * A plan's forecast gives each stage's end, and so its length. A stage that has not started is put
 * after the one before it, and not before now. Approvals and gates are assumed to take no time.
 * @param {StoredRolloutPlan | null} plan @param {Rollout} [rollout] @returns {Row[]}
 */
export function stageRows(plan, rollout) {
  const time = (/** @type {string | null | undefined} */ at) => (at ? Date.parse(at) : undefined);
  const stages = rollout?.stages ?? plan?.request.stages ?? [];
  let plannedStart = Math.max(time(plan?.created_at) ?? 0, time(plan?.request.upgrade.not_before) ?? 0);
  let earliest = rollout ? Math.max(Date.now(), plannedStart) : plannedStart;
  return stages.map(({ name, soak }, index) => {
    const [planned, real] = [plan?.stages[index], rollout?.stages[index]];
    const [plannedEnd, soakMs] = [time(planned?.earliest_finish) ?? Infinity, parseSpan(soak ?? "")];
    const start = time(real?.started_at) ?? earliest;
    const length = Number.isFinite(plannedEnd) ? Math.max(0, plannedEnd - plannedStart - soakMs) : Infinity;
    const workEnds = time(real?.finished_at) ?? Math.max(start + length, earliest);
    const end = time(real?.passed_at) ?? workEnds + soakMs;
    [plannedStart, earliest] = [plannedEnd, Math.max(earliest, end)];

    /** @type {Period[]} */
    const periods = [{ start, end: workEnds, tone: real?.finished_at ? "good" : "busy" }];
    if (soakMs && Number.isFinite(workEnds))
      periods.push({ start: workEnds, end: workEnds + soakMs, tone: "idle" });
    const ends = Number.isFinite(end)
      ? `${real?.passed_at ? "passed" : "ends no earlier than"} ${formatMoment(end)}`
      : "no end can be forecast";
    return {
      key: `${rollout?.id} ${name}`,
      label: rollout ? link("rollouts", rollout.id, `${rollout.name}: ${name}`) : h("strong", {}, name),
      text: [count(real?.members ?? planned?.members ?? 0, "cluster"), soakMs > 0 && `soak ${soak}`, ends]
        .filter(Boolean)
        .join(" · "),
      periods: periods.filter((it) => Number.isFinite(it.start)),
    };
  });
}

/** @param {StoredRolloutPlan} plan @param {Rollout} [rollout] */
export function forecastCard(plan, rollout) {
  if (!plan.forecast) return null;
  const rows = stageRows(plan, rollout);
  const times = rows
    .flatMap((it) => it.periods.flatMap(({ start, end }) => [start, end]))
    .filter(Number.isFinite);
  const from = Math.min(...times);
  const late = plan.forecast.past_support.map((it) => it.cluster);
  return card(
    "Forecast",
    !plan.forecast.earliest_finish && notice("warn", "A freeze with no end stops this rollout"),
    gantt(rows, from, from + Math.max(Math.max(...times) - from, 1_800_000) * 1.1),
    late.length > 0 &&
      notice(
        "warn",
        `Support ends before the upgrade of ${count(late.length + (plan.forecast.more_past_support ?? 0), "cluster")}`,
        `${late.slice(0, 10).join(", ")}${late.length > 10 ? ", …" : ""}`,
      ),
    h(
      "p",
      { class: "muted small" },
      "Grey is soak time. This allows for windows and freezes, and assumes that nothing fails and that approvals and verdicts come at once.",
    ),
  );
}
