// The fleet page. A refresh costs the same few requests however many clusters there are.

/** @import { Cluster, Summary, Upgrade } from "contract" */
/** @import { List, Query } from "./api.js" */
import { get, queryString } from "./api.js";
import { h } from "./dom.js";
import { fleetOverview } from "./fleet-overview.js";
import { live } from "./live.js";
import { Pager } from "./pager.js";
import { patch } from "./patch.js";
import { clusterTable, SOON_DAYS, upgradeTable } from "./tables.js";
import { dateInDays } from "./time.js";
import { card, code, empty, field, form, heading, option, slot } from "./widgets.js";
import { words } from "./words.js";

const CLUSTERS_PER_PAGE = 25;
const UPGRADES_SHOWN = 6;
const MOST_URGENT_FIRST = ["needs_attention", "running", "waiting", "paused", "queued"];
const PROBLEM_STATUSES = ["failed", "half_upgraded", "stopped", "unreachable", "gone", "replaced"];

/** @returns {{name: string, text: string, query: Query}[]} */
const views = () => [
  { name: "", text: "All clusters", query: {} },
  { name: "behind", text: "Behind", query: { drift: "behind" } },
  { name: "past-support", text: "No support", query: { support: "none" } },
  { name: "extended-support", text: "Extended support", query: { support: "extended", sort: "days_left" } },
  {
    name: "support-ending",
    text: `Out of standard support in ${SOON_DAYS} days`,
    query: { support_ends_before: dateInDays(SOON_DAYS), sort: "days_left" },
  },
  ...PROBLEM_STATUSES.map((status) => ({ name: status, text: words(status), query: { status } })),
];

/** @param {string} selector */
async function liveUpgrades(selector) {
  /** @type {List<Upgrade>[]} */
  const lists = await Promise.all(
    MOST_URGENT_FIRST.map((state) => get("/upgrades", { selector, state, limit: UPGRADES_SHOWN })),
  );
  // An upgrade that changes state between two of the requests is in both lists.
  const byId = new Map(lists.flatMap((list) => list.items).map((upgrade) => [upgrade.id, upgrade]));
  return [...byId.values()].slice(0, UPGRADES_SHOWN);
}

/** @param {Upgrade[]} upgrades @param {number} total */
function liveUpgradesCard(upgrades, total) {
  const more = [
    `The most urgent of ${total.toLocaleString()}. `,
    h("a", { href: "#/upgrades" }, "All upgrades"),
  ];
  return card(
    "Live upgrades",
    upgrades.length ? upgradeTable(upgrades) : empty("No upgrade is live. Open a cluster to plan one."),
    total > UPGRADES_SHOWN && h("p", { class: "muted" }, more),
  );
}

/** @param {string} selector */
function noClusters(selector) {
  const advice = selector
    ? ["No cluster matches ", code(selector), "."]
    : [
        "No clusters yet. An admin adds an account and registers them through the ",
        h("a", { href: "/docs" }, "API"),
        ".",
      ];
  return h("div", { class: "card" }, empty(advice));
}

/** @param {URLSearchParams} query @param {AbortSignal} left Fires when the user leaves the page. */
export function fleetPage(query, left) {
  let selector = query.get("selector") ?? "";
  const pager = new Pager(CLUSTERS_PER_PAGE);
  const input = h("input", {
    type: "search",
    value: selector,
    "aria-label": "Label selector",
    placeholder: "env=prod, vendor in (gke, eks)",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const choices = views().map(({ name, text }) =>
    option(name, text, { selected: name === query.get("show") }),
  );
  const view = h("select", { onchange: applyFilters }, choices);
  const [overview, rows] = [slot(), slot()];
  const clustersCard = card("Clusters", h("div", { class: "corner" }, field("Show", view)), rows);

  function filter() {
    selector = input.value.trim();
    applyFilters();
  }

  // `pushState` fires no `hashchange`, so the page is not rebuilt and the focus is kept.
  function applyFilters() {
    history.pushState(null, "", `#/${queryString({ selector, show: view.value })}`);
    pager.rewind();
    page.refresh();
  }

  async function load() {
    const viewQuery = views().find(({ name }) => name === view.value)?.query;
    /** @type {[Summary, List<Cluster>]} */
    const [summary, clusters] = await Promise.all([
      get("/summary", { selector }),
      get("/clusters", { selector, ...viewQuery, ...pager.query }),
    ]);
    return { summary, clusters, upgrades: summary.upgrading ? await liveUpgrades(selector) : [] };
  }

  const page = live({
    left,
    load,
    body: h("div", { class: "stack" }, overview, clustersCard),
    show({ summary, clusters, upgrades }) {
      clustersCard.hidden = !summary.clusters;
      if (!summary.clusters) return patch(overview, noClusters(selector));
      patch(overview, fleetOverview(summary), liveUpgradesCard(upgrades, summary.upgrading));
      patch(
        rows,
        clusters.items.length ? clusterTable(clusters.items) : empty("No cluster is in this view."),
        pager.controls(clusters, page.refresh),
      );
    },
  });

  const search = form({ class: "search", role: "search" }, filter, input, h("button", {}, "Filter"));
  return h("div", { class: "stack" }, heading("Fleet", { actions: search }), page.element);
}
