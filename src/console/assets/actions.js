// Buttons for operator actions, such as pause or cancel. Each asks for confirmation, then posts.

/** @import { Question } from "./dialog.js" */
import { post } from "./api.js";
import { ask } from "./dialog.js";
import { goTo } from "./links.js";
import { button } from "./widgets.js";

/**
 * @typedef {object} Call
 * @property {string} to The last segment of the call's path, such as `pause`.
 * @property {() => object} [body] The fields to send in addition to the reason.
 * @property {boolean} [isSuggested]
 * @property {"upgrades" | "rollouts"} [opens] Set if the call may return a new resource to open.
 */
/** @typedef {Question & Call} Action */

/**
 * @param {string} base The API path of the upgrade, rollout, stage or member.
 * @param {string} subject Its name, for the title of the dialog.
 * @param {() => void} refresh
 * @param {(Action | false | null | undefined)[]} actions Those that do not apply now are falsy.
 */
export function actionButtons(base, subject, refresh, actions) {
  return actions.map((action) => {
    if (!action) return null;
    const open = () =>
      ask(
        { ...action, subject },
        (reason, key) => post(`${base}/${action.to}`, { ...action.body?.(), reason }, action.opens && key),
        (/** @type {{id: string}} */ answer) => {
          if (action.opens) goTo(action.opens, answer.id);
          refresh();
        },
      );
    return button(action.verb, open, action.isSuggested ? "primary" : undefined);
  });
}
