// The pages that list all upgrades and all rollouts, newest first.

/** @import { List } from "./api.js" */
import { get, queryString } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { Pager } from "./pager.js";
import { patch } from "./patch.js";
import { rolloutTable, upgradeTable } from "./tables.js";
import { empty, field, heading, option } from "./widgets.js";
import { words } from "./words.js";

const STATES = [
  "needs_attention",
  "running",
  "waiting",
  "paused",
  "queued",
  "succeeded",
  "failed",
  "cancelled",
];
const ROWS_PER_PAGE = 25;

/** @param {URLSearchParams} query @param {AbortSignal} left */
export function upgradesPage(query, left) {
  return listPage("upgrades", upgradeTable, "Open a cluster to plan one.", query, left);
}

/** @param {URLSearchParams} query @param {AbortSignal} left */
export function rolloutsPage(query, left) {
  return listPage("rollouts", rolloutTable, "Start one with POST /v1/rollouts.", query, left);
}

/**
 * @template Item
 * @param {"upgrades" | "rollouts"} section
 * @param {(items: Item[]) => Node} toTable
 * @param {string} howToStart
 * @param {URLSearchParams} query
 * @param {AbortSignal} left
 */
function listPage(section, toTable, howToStart, query, left) {
  const pager = new Pager(ROWS_PER_PAGE);
  const body = h("div", { class: "card" });
  const choices = STATES.map((it) => option(it, words(it), { selected: it === query.get("state") }));
  const state = h("select", { onchange: filter }, option("", "Any"), choices);

  function filter() {
    history.pushState(null, "", `#/${section}${queryString({ state: state.value })}`);
    pager.rewind();
    page.refresh();
  }

  const page = live({
    left,
    body,
    /** @returns {Promise<List<Item>>} */
    load: () => get(`/${section}`, { state: state.value, ...pager.query }),
    show(list) {
      const nothing = state.value ? `No ${section} are in this state.` : `No ${section} yet. ${howToStart}`;
      patch(
        body,
        list.items.length ? toTable(list.items) : empty(nothing),
        pager.controls(list, page.refresh),
      );
    },
  });
  const actions = h("div", { class: "inline" }, field("State", state));
  return h("div", { class: "stack" }, heading(words(section), { actions }), page.element);
}
