// Notices that show an error, or the reason why an upgrade or a rollout is waiting.

/** @import { Rollout, Upgrade, UpgradeError } from "contract" */
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./words.js" */
import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { link } from "./links.js";
import { clock, moment } from "./time.js";
import { code, facts } from "./widgets.js";
import { words } from "./words.js";

/** @type {Record<number, string>} */
const TITLES = {
  0: "Kratchet does not answer",
  401: "That token is not valid",
  403: "Your token may not do this",
  404: "Not found",
};

/** @param {Tone} tone @param {string} title @param {...Child} paragraphs */
export function notice(tone, title, ...paragraphs) {
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "note", "data-key": title },
    h("strong", {}, title),
    paragraphs.map((paragraph) => paragraph && h("div", {}, paragraph)),
  );
}

/** @param {unknown} error @param {string} [advice] */
export function errorNotice(error, advice) {
  if (!(error instanceof ApiError)) return notice("bad", "The console has failed", String(error));
  const { code: keyword = "request_failed", request_id: request, upgrade_id: upgrade } = error.problem;
  return notice(
    "bad",
    TITLES[error.status] ?? words(keyword),
    error.message,
    advice,
    upgrade && link("upgrades", upgrade, "Open the live upgrade"),
    error.mayPass && request && code(request),
  );
}

/** Notices for an error, a wait, a pause or a cancellation. @param {Upgrade | Rollout} work */
export function holdUps({ state, done, wait, error, pause_requested, cancel_requested }) {
  return [
    error && failureNotice(error, state),
    wait &&
      notice(
        "warn",
        `Waiting: ${words(wait.code)}`,
        wait.message,
        wait.until && ["Until ", moment(wait.until), ", in ", clock("countdown", wait.until)],
      ),
    pause_requested && notice("warn", "Paused", "No new step starts. A running step continues."),
    cancel_requested &&
      !done &&
      notice("warn", "Cancelling", "Kratchet is waiting for any running step to end."),
  ];
}

/** @param {UpgradeError} error @param {string} state */
function failureNotice(error, state) {
  const title = state === "needs_attention" ? `Needs attention: ${words(error.code)}` : words(error.code);
  // The vendor's message is shown in a box of its own, so remove the copy in Kratchet's message.
  const message = error.message.replace(`The vendor said: ${error.vendor_message}`, "");
  return notice("bad", title, message, vendorMessage(error));
}

/** @param {UpgradeError} error */
function vendorMessage(error) {
  if (!error.vendor_message) return null;
  return h(
    "figure",
    {},
    h("figcaption", {}, "The vendor said"),
    h("blockquote", {}, error.vendor_message),
    facts({ Code: error.vendor_code, Status: error.vendor_status, Request: error.vendor_request_id }),
  );
}
