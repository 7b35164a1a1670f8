// Polls for a page's data for as long as the page is visible.

import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { errorNotice } from "./notices.js";
import { patch } from "./patch.js";

// The poll intervals: one for a live upgrade or rollout, and one for everything else.
export const BRISK_MS = 1500;
export const CALM_MS = 5000;

/**
 * @template Data
 * @param {object} page
 * @param {AbortSignal} page.left Fires when the user leaves the page.
 * @param {() => Promise<Data>} page.load
 * @param {(data: Data) => void} page.show Writes into `body`.
 * @param {HTMLElement} page.body Hidden until the first load, and after a permanent error.
 * @param {(data: Data) => number} [page.pause] The time between polls, in milliseconds.
 */
export function live({ left, load, show, body, pause = () => CALM_MS }) {
  const status = h("div", { class: "slot" }, h("p", { class: "empty", role: "status" }, "Loading…"));
  let latest = 0;
  let timer = 0;

  async function refresh() {
    clearTimeout(timer);
    const attempt = ++latest;
    const isOutdated = () => attempt !== latest || left.aborted;
    let delay = CALM_MS;
    try {
      const data = await load();
      if (isOutdated()) return;
      show(data);
      patch(status);
      body.hidden = false;
      delay = pause(data);
    } catch (error) {
      if (isOutdated()) return;
      if (!(error instanceof ApiError)) reportError(error);
      const mayPass = error instanceof ApiError && error.mayPass;
      if (!mayPass) body.hidden = true;
      const stale = body.hidden ? "" : "What you see may be out of date. ";
      patch(status, errorNotice(error, mayPass ? `${stale}The console keeps trying.` : ""));
    }
    timer = setTimeout(refreshIfVisible, delay);
  }

  function refreshIfVisible() {
    if (!document.hidden && !left.aborted) refresh();
  }

  body.hidden = true;
  document.addEventListener("visibilitychange", refreshIfVisible, { signal: left });
  refresh();
  return { element: h("div", { class: "stack" }, status, body), refresh };
}
