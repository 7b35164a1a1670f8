// The form that plans an upgrade. Any edit discards the plan, so the plan always matches the form.

/** @import { Cluster, Plan, Scope, UpgradeRequest, Versions } from "contract" */
import { get, path, post } from "./api.js";
import { h } from "./dom.js";
import { waivableChecks } from "./findings.js";
import { errorNotice } from "./notices.js";
import { patch } from "./patch.js";
import { planReview } from "./plan-review.js";
import { card, empty, field, form, option, slot } from "./widgets.js";
import { words } from "./words.js";

/** @param {Versions} [offer] Without it the aliases still work, since the server resolves them. */
function versionOptions(offer) {
  /** @param {string} alias @param {string} text @param {string | null} [version] */
  const named = (alias, text, version) => option(alias, version ? `${text} (${version})` : text);
  const exact = offer?.items.toReversed() ?? [];
  return [
    named("latest-patch", "Latest patch", offer?.latest_patch),
    named("next-minor", "Next minor", offer?.next_minor),
    named("latest", "Latest", offer?.latest),
    ...exact.map((it) => option(it.version, it.preview ? `${it.version} (preview)` : it.version)),
    option("", "Keep the version"),
  ];
}

/** @param {Versions} [offer] */
function imageOptions(offer) {
  const types = offer?.image_types.map((image) => option(image, image)) ?? [];
  return [option("", "Keep the image"), option("latest", "Latest release"), ...types];
}

/** @param {Cluster} cluster */
function scopeOptions({ observed }) {
  return [
    option("cluster", "Whole cluster"),
    option("control_plane", "Control plane only"),
    option("node_pools", "All node pools"),
    ...observed.node_pools.map(({ name }) => option(`node_pools/${name}`, `Pool ${name}`)),
  ];
}

/** @param {string} check */
function waiverBox(check) {
  const box = h("input", { type: "checkbox", value: check });
  return h("label", { class: "row", "data-key": check }, box, `Waive: ${words(check)}`);
}

/** @param {string} name */
export function planForm(name) {
  const version = h("select", {}, versionOptions());
  const image = h("select", {}, imageOptions());
  const scope = h("select");
  const waits = ["1h", "6h", "24h", "21days"].map((it) => option(it, `Wait up to ${it}`));
  const wait = h("select", {}, option("", "Do not wait"), waits);
  const waitField = field("Nodes outside the pools", wait);
  const reason = h("input", { autocomplete: "off", placeholder: "For the event log" });
  const waivers = h("div", { class: "row waivers" });
  const [offerError, review] = [slot(), slot()];
  /** @type {Versions | undefined} */
  let offer;
  /** @type {string | undefined} */
  let offeredFor;
  let revision = 0;

  /** @returns {UpgradeRequest} */
  function request() {
    const [kind, pool] = scope.value.split("/");
    return {
      version: version.value || undefined,
      image: image.value || undefined,
      scope: /** @type {Scope} */ (kind),
      node_pools: pool ? [pool] : undefined,
      allow_preview: offer?.items.some((it) => it.preview && it.version === version.value),
      outside_nodes: wait.value && !waitField.hidden ? { wait: wait.value } : undefined,
      reason: reason.value.trim() || undefined,
      waive: [...waivers.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value),
    };
  }

  function discardPlan() {
    revision++;
    review.replaceChildren();
  }

  async function makePlan() {
    discardPlan();
    const [asked, body] = [revision, request()];
    review.append(empty("Asking the vendor, and running the checks…"));
    try {
      /** @type {Plan} */
      const plan = await post(path`/clusters/${name}/plan`, body);
      if (asked !== revision) return;
      patch(waivers, waivableChecks(plan.checks, plan.blockers).map(waiverBox));
      review.replaceChildren(planReview(name, body, plan));
    } catch (error) {
      if (asked === revision) review.replaceChildren(errorNotice(error));
    }
  }

  /**
   * Listing versions costs a vendor call, so it is repeated only when the cluster's version changes.
   * @param {Cluster} cluster
   */
  async function follow(cluster) {
    patch(scope, scopeOptions(cluster));
    waitField.hidden = !cluster.outside_nodes?.groups.length;
    const current = cluster.observed.control_plane.version ?? "";
    if (current === offeredFor) return;
    offeredFor = current;
    try {
      offer = await get(path`/clusters/${name}/versions`);
      patch(version, versionOptions(offer));
      patch(image, imageOptions(offer));
      patch(offerError);
    } catch (error) {
      patch(offerError, errorNotice(error, "The available versions could not be listed."));
    }
  }

  const fields = form(
    { class: "plan-form", oninput: discardPlan },
    makePlan,
    field("Target version", version),
    field("Scope", scope),
    field("Node image", image),
    waitField,
    field("Reason", reason),
    waivers,
    h("button", { class: "primary" }, "Review plan"),
  );
  return { element: card("Plan an upgrade", offerError, fields, review), follow };
}
