// The page of one cluster: its details, its pools, the form to plan an upgrade, and its history.

/** @import { Cluster, Upgrade } from "contract" */
/** @import { List } from "./api.js" */
/** @import { Question } from "./dialog.js" */
import { get, path, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { link } from "./links.js";
import { live } from "./live.js";
import { errorNotice, notice } from "./notices.js";
import { outsideNodesCard } from "./outside-nodes.js";
import { Pager } from "./pager.js";
import { patch } from "./patch.js";
import { planForm } from "./plan-form.js";
import { labelsOf, supportOf, upgradeTable } from "./tables.js";
import { clock } from "./time.js";
import {
  badge,
  button,
  card,
  code,
  empty,
  facts,
  heading,
  liveBadge,
  muted,
  slot,
  table,
} from "./widgets.js";
import { toneOf, words } from "./words.js";

const UPGRADES_PER_PAGE = 10;

/** @type {Question} */
const ACCEPT = {
  verb: "Accept the new cluster",
  effect: "The cluster was deleted and recreated. Kratchet will track the new one, with the same labels.",
  reason: "none",
  isDrastic: true,
};

/** @param {string} name @param {AbortSignal} left */
export function clusterPage(name, left) {
  const pager = new Pager(UPGRADES_PER_PAGE);
  const planner = planForm(name);
  const [top, errorSlot, details, past] = [slot(), slot(), slot(), slot()];

  async function readVendor() {
    patch(errorSlot);
    await post(path`/clusters/${name}/refresh`).catch((error) => patch(errorSlot, errorNotice(error)));
    page.refresh();
  }

  function acceptReplacement() {
    ask({ ...ACCEPT, subject: name }, () => post(path`/clusters/${name}/refresh`), page.refresh);
  }

  const page = live({
    left,
    body: h("div", { class: "stack" }, top, errorSlot, details, planner.element, past),
    /** @returns {Promise<[Cluster, List<Upgrade>]>} */
    load: () =>
      Promise.all([get(path`/clusters/${name}`), get("/upgrades", { cluster: name, ...pager.query })]),
    show([cluster, upgrades]) {
      const { observed, live_upgrade: upgrade } = cluster;
      patch(
        top,
        heading(cluster.name, {
          beside: liveBadge(observed.status),
          below: [`${words(cluster.vendor)} cluster, read `, clock("ago", observed.at)],
          actions:
            observed.status === "replaced"
              ? button(ACCEPT.verb, acceptReplacement)
              : button("Read from vendor", readVendor),
        }),
        observed.status_detail &&
          notice(toneOf(observed.status), words(observed.status), observed.status_detail),
        (cluster.conditions ?? [])
          .filter(({ message }) => message !== observed.status_detail)
          .map(({ code, message }) => notice(toneOf(code), words(code), message)),
        upgrade && notice("busy", "This cluster has a live upgrade", link("upgrades", upgrade, "Follow it")),
      );
      patch(
        details,
        h("div", { class: "split reversed" }, detailsCard(cluster), poolsCard(cluster)),
        outsideNodesCard(cluster),
      );
      patch(past, historyCard(upgrades.items, pager.controls(upgrades, page.refresh)));
      planner.follow(cluster);
    },
  });
  return page.element;
}

/** @param {Cluster} cluster */
function detailsCard(cluster) {
  return card(
    "Details",
    facts({
      "Control plane": code(cluster.observed.control_plane.version),
      Desired: cluster.drift && [code(cluster.desired_version), " ", badge(cluster.drift)],
      Support: supportOf(cluster),
      "End of support": cluster.support?.ends,
      "Extended until": cluster.support?.extended_until,
      "Auto-upgrades": cluster.auto_upgrades ? "On at the vendor" : "Off",
      Account: cluster.account,
      Region: cluster.region,
      Reference: code(cluster.vendor_ref),
      Labels: labelsOf(cluster),
    }),
  );
}

/** @param {Cluster} cluster */
function poolsCard({ observed: { node_pools: pools } }) {
  if (!pools.length) return card("Node pools", empty("The vendor lists no node pools."));
  return card(
    "Node pools",
    table(pools, (it) => it.name, {
      Pool: (it) => h("strong", {}, it.name),
      Status: (it) => badge(it.status),
      Version: (it) => code(it.version),
      Nodes: (it) => it.nodes ?? muted("—"),
      Image: (it) => code([it.image_type, it.image_release].filter(Boolean).join(" ")),
    }),
  );
}

/** @param {Upgrade[]} upgrades @param {Node | null} paging */
function historyCard(upgrades, paging) {
  const rows = upgrades.length && upgradeTable(upgrades, { namesClusters: false });
  return card("History", rows || empty("Kratchet has not upgraded this cluster yet."), paging);
}
