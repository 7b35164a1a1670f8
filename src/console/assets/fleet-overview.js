// The fleet's figures and charts, all from one summary.

/** @import { Summary } from "contract" */
import { shareChart, versionChart } from "./charts.js";
import { h } from "./dom.js";
import { card } from "./widgets.js";
import { count, words } from "./words.js";

/** @param {string} name @param {number} figure @param {string} note @param {string} tone Shown unless the figure is 0. */
function tile(name, figure, note, tone = "") {
  return h(
    "div",
    { class: "card tile", role: "group", "aria-label": name },
    h("span", { class: "muted" }, name),
    h("b", { class: figure > 0 && tone && `tinted ${tone}` }, figure.toLocaleString()),
    h("span", { class: "muted small" }, note),
  );
}

/** @param {Record<string, number>} counts */
const largestFirst = (counts) =>
  Object.entries(counts)
    .filter(([, size]) => size > 0)
    .sort(([, a], [, b]) => b - a);

/** @param {Summary} summary */
export function fleetOverview(summary) {
  const vendors = largestFirst(summary.by_vendor).length;
  const { none = 0, extended = 0 } = summary.by_support ?? {};
  /** @param {string} drift */
  const driftName = (drift) => (drift === "none" ? "No desired version" : words(drift));
  return [
    h(
      "div",
      { class: "tiles" },
      tile(
        "Total",
        summary.clusters,
        `${summary.clusters === 1 ? "cluster" : "clusters"} on ${count(vendors, "vendor")}`,
      ),
      tile("Upgrading", summary.upgrading, "with a live upgrade", "busy"),
      tile("Behind", summary.by_drift.behind ?? 0, "their desired version", "warn"),
      tile("No support", none, `and ${extended.toLocaleString()} in extended support`, "bad"),
    ),
    h(
      "div",
      { class: "overview" },
      card("Control plane versions", versionChart(summary.by_version)),
      card("Drift", shareChart(largestFirst(summary.by_drift), driftName)),
      card("Status", shareChart(largestFirst(summary.by_status))),
    ),
  ];
}
