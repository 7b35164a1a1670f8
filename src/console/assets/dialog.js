// Asks before an action, and stays open with the reason if the action is refused.

/** @import { Child } from "./dom.js" */
import { newIdempotencyKey } from "./api.js";
import { h } from "./dom.js";
import { errorNotice } from "./notices.js";
import { button, field, form, slot } from "./widgets.js";

/**
 * @typedef {object} Question
 * @property {string} verb The text of the button that does it.
 * @property {string} effect
 * @property {"optional" | "required" | "none"} [reason] Optional by default.
 * @property {boolean} [isDrastic]
 * @property {Child} [extra] More to read or fill in.
 */

/**
 * @template Answer
 * @param {Question & {subject: string}} question
 * @param {(reason: string | undefined, idempotencyKey: string) => Promise<Answer>} send
 * @param {(answer: Answer) => void} then Skipped if the person has left the page.
 */
export function ask({ verb, subject, effect, reason = "optional", isDrastic, extra }, send, then) {
  // One key for every try, so that a lost answer cannot lead to a second upgrade.
  const key = newIdempotencyKey();
  const input = h("input", { required: reason === "required", autocomplete: "off" });
  const submit = h("button", { class: isDrastic ? "drastic" : "primary" }, verb);
  const refusal = slot();
  let isSending = false;

  /** @param {boolean} value */
  function setSending(value) {
    isSending = value;
    for (const each of dialog.querySelectorAll("button")) each.ariaDisabled = String(value);
  }

  async function confirm() {
    if (isSending) return;
    setSending(true);
    try {
      const answer = await send(input.value.trim() || undefined, key);
      if (!dialog.isConnected) return;
      dialog.close();
      then(answer);
    } catch (error) {
      refusal.replaceChildren(errorNotice(error));
    } finally {
      setSending(false);
    }
  }

  /** Going back cannot call off a request that is on its way. @param {Event} event */
  function oncancel(event) {
    if (isSending) event.preventDefault();
  }

  const back = button("Go back", () => isSending || dialog.close());
  const dialog = h(
    "dialog",
    { "aria-label": verb, oncancel, onclose: () => dialog.remove() },
    form(
      { class: "stack" },
      confirm,
      h("h2", {}, `${verb}: ${subject}`),
      h("p", {}, effect),
      extra,
      reason !== "none" && field(reason === "required" ? "Reason" : "Reason (optional)", input),
      refusal,
      h("div", { class: "row end" }, back, submit),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  // A key that is held down must not confirm what cannot be undone.
  if (isDrastic && reason !== "required") back.focus();
}
