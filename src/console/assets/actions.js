// A button for one of the API's steering calls.

/** @import { Question } from "./dialog.js" */
import { post } from "./api.js";
import { ask } from "./dialog.js";
import { goTo } from "./links.js";
import { button } from "./widgets.js";

/**
 * @typedef {object} Call
 * @property {string} to The last part of its path.
 * @property {() => object} [body] What it sends beside the reason.
 * @property {boolean} [isSuggested]
 * @property {"upgrades" | "rollouts"} [opens] For a call that may answer with a new resource.
 */
/** @typedef {Question & Call} Action */

/**
 * @param {string} base The path of what is steered.
 * @param {string} subject Its name.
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
