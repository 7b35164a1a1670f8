// Display text and colours for the API's keywords. An unknown keyword is capitalised and its
// underscores become spaces, so a new one still reads well.

/** @import { Rollout, Upgrade, Verdict } from "contract" */

/** @typedef {"good" | "busy" | "warn" | "bad" | "idle"} Tone */

/** @type {Record<string, string>} */
const SPELLINGS = {
  api_downtime: "API downtime",
  api_key: "API key",
  base_url: "API address",
  role_arn: "Role ARN",
  url: "URL",
  removed_api_calls: "Removed API calls",
  removed_api_manifests: "Removed API manifests",
  os_changes: "OS changes",
  custom_ami: "Custom AMI",
  addon_compatibility: "Add-on compatibility",
  auto_mode: "Auto Mode",
  self_managed: "Self-managed",
  max_failures: "Failures allowed",
  max_parallel: "At a time",
  one_at_a_time_by: "One at a time per",
  stale_plan: "The plan has changed",
  stage_unproven: "A stage proved nothing",
  vendor_mishap: "The vendor did something else",
  precondition_failed: "Not saved",
  invalid_request: "That cannot be used",
  invalid_state: "That is not possible now",
};

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["succeeded", "ready", "in_sync", "pass", "passed", "approved", "caught_up", "standard"]],
  ["good", ["delivered", "enabled", "up_to_date", "new"]],
  ["busy", ["running", "busy", "ahead", "soaking", "upgrading", "moving", "planning"]],
  [
    "warn",
    ["waiting", "paused", "behind", "warn", "waived", "blocked", "approval_required", "awaiting_verdict"],
  ],
  ["warn", ["half_upgraded", "write_unconfirmed", "awaiting_review", "held", "extended", "upgrade_paused"]],
  ["warn", ["upgrade_waiting", "proved_nothing", "passed_with_failures", "unchecked", "in_force", "missing"]],
  ["warn", ["maybe_half_upgraded", "given_up", "cancelling"]],
  ["bad", ["failed", "fail", "needs_attention", "rejected", "unreachable", "gone", "replaced", "never"]],
  ["bad", ["gate_failed", "gate_timed_out", "no_support", "disabled", "expired", "halted"]],
];

/** Where the service's messages speak of the API, these say the same of the console. @type {[RegExp, string][]} */
const PHRASES = [
  [
    /, so plan_hash does not match\. Plan again, and send the new hash\./,
    ", so nothing was started or approved. Look at it again.",
  ],
  [/resume with a higher max_failures/, "raise the failure budget"],
  [/Post a passing verdict/, "Pass the gate"],
  [/max_failures is/, "the budget is"],
  [/max_failures/g, "failure budget"],
  [/which require_checks does not allow/, "and every check is required"],
  [/ To replace its credentials, use PATCH \S+\./, ""],
  [/Refresh its record to accept the new one/, "Accept the new one"],
  [/resolve it with fail/, "give up on it"],
  [/^missing field `\w+`.*/, "fill this in"],
  [
    /The resource has changed since it was read.*/,
    "Someone else has changed this, or has taken its name. Go back, and look at it again.",
  ],
];

/** @param {string} keyword @returns {Tone} */
export const toneOf = (keyword) => TONES.find(([, keywords]) => keywords.includes(keyword))?.[0] ?? "idle";

/** The service spells its vendors' names. @param {{name: string, title: string}[]} vendors */
export function learnVendors(vendors) {
  for (const { name, title } of vendors) SPELLINGS[name] = title;
}

/** @param {string} keyword */
export function words(keyword) {
  if (Object.hasOwn(SPELLINGS, keyword)) return SPELLINGS[keyword] ?? keyword;
  return keyword.charAt(0).toUpperCase() + keyword.slice(1).replaceAll("_", " ");
}

/** @param {string} message */
export const plain = (message) => PHRASES.reduce((text, [from, to]) => text.replace(from, to), message);

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((all, it) => all + it, 0);

/** @param {Pick<Upgrade, "target" | "image" | "rollback_of">} upgrade */
export function targetOf({ target, image, rollback_of }) {
  if (rollback_of) return "what it ran before (rollback)";
  return [target?.resolved ?? target?.requested, image && `image ${image}`].filter(Boolean).join(", ");
}

/** @param {Pick<Rollout, "upgrade" | "rollback_of">} rollout */
export function goalOf({ upgrade: { version, image }, rollback_of }) {
  if (rollback_of) return `Rollback of stage ${rollback_of.stage}`;
  return targetOf({ target: version ? { requested: version } : null, image });
}

/** @param {Pick<Verdict, "by" | "reason">} signature */
export const signedBy = ({ by, reason }) => `by ${by.name}${reason ? `: ${reason}` : ""}`;

/** @param {string} a @param {string} b */
export const inVersionOrder = (a, b) => a.localeCompare(b, "en", { numeric: true });
