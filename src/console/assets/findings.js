// Lists of checks, blockers and warnings.

/** @import { Check, Finding } from "contract" */
import { h } from "./dom.js";
import { badge } from "./widgets.js";
import { words } from "./words.js";

// These checks reflect the vendor's own rules, so they cannot be waived.
const UNWAIVABLE = ["vendor_health", "image_support"];
const WORST_FIRST = ["fail", "warn", "unknown", "pass"];

/**
 * The checks that can be waived: those that fail, and those that block the plan by being unknown.
 * The API shows the second kind only in the text of a blocker's message.
 * @param {Check[]} checks @param {Finding[]} blockers
 */
export function waivableChecks(checks, blockers) {
  const blocks = (/** @type {Check} */ { code }) =>
    blockers.some((it) => it.message.includes(`The check ${code} is unknown`));
  return checks
    .filter((it) => (it.status === "fail" || blocks(it)) && !UNWAIVABLE.includes(it.code))
    .map((it) => it.code);
}

/** @param {Finding} finding @param {Node} mark */
function item({ code, message }, mark) {
  return h("li", {}, mark, h("div", {}, h("strong", {}, words(code)), h("p", { class: "muted" }, message)));
}

/** @param {Finding[]} findings @param {"bad" | "warn"} tone */
export function findingList(findings, tone) {
  const items = findings.map((finding) => item(finding, h("span", { class: `dot ${tone}` })));
  return h("ul", { class: "findings" }, items);
}

/** @param {Check[]} checks @param {string[]} waived */
export function checkList(checks, waived) {
  const items = checks
    .toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status))
    .map((it) => item(it, badge(it.status === "fail" && waived.includes(it.code) ? "waived" : it.status)));
  return h("ul", { class: "findings checks" }, items);
}
