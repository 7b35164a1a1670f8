// The steps of a plan or an upgrade, in order.

/** @import { Step, UpgradeStep } from "contract" */
import { h } from "./dom.js";
import { clock, formatSpan } from "./time.js";
import { badge, code, muted } from "./widgets.js";
import { toneOf, words } from "./words.js";

/** @typedef {Step & Partial<UpgradeStep>} AnyStep */

/** @type {Record<string, string>} */
const EVIDENCE = {
  nodes_verified: "The kubelets are ready and on the target.",
  vendor_reported: "The vendor reports success, and shows the result.",
};

/** @param {AnyStep[]} steps */
export const timeline = (steps) => h("ol", { class: "timeline" }, steps.map(entry));

/** @param {AnyStep} step */
function entry(step) {
  const { state, image, evidence, operation, progress } = step;
  return h(
    "li",
    { class: `step ${toneOf(state ?? "pending")}`, "aria-current": state === "running" && "step" },
    h("div", { class: "row" }, h("strong", {}, title(step)), state && badge(state), duration(step)),
    h("p", {}, change(step)),
    image && h("p", {}, "Image ", change(image)),
    progress && h("p", { class: "muted" }, progress),
    evidence && h("p", { class: "muted" }, EVIDENCE[evidence] ?? words(evidence)),
    operation && h("p", { class: "muted small" }, `Vendor's id: ${operation}`),
  );
}

/** @param {Step} step */
function title({ kind, node_pool, addon }) {
  if (kind === "cluster") return "Control plane and pools";
  if (addon) return `Add-on ${addon}`;
  return node_pool ? `${words(kind)} ${node_pool}` : words(kind);
}

/** @param {Pick<Step, "from" | "to">} step */
const change = ({ from, to }) => [code(from), " → ", to ? code(to) : "the vendor's choice"];

/** @param {AnyStep} step */
function duration({ started_at: start, finished_at: end, state }) {
  if (start && end) return muted(formatSpan(Date.parse(end) - Date.parse(start)));
  return start && state === "running" && muted(clock("elapsed", start));
}
