// The confirmation dialog. If the action fails, it stays open and shows the error.

/** @import { Child } from "./dom.js" */
import { newIdempotencyKey } from "./api.js";
import { h } from "./dom.js";
import { errorNotice } from "./notices.js";
import { button, field, form, slot } from "./widgets.js";

/**
 * @typedef {object} Question
 * @property {string} verb The label of the confirm button.
 * @property {string} effect Tells the user what the action will do.
 * @property {"optional" | "required" | "none"} [reason] Optional by default.
 * @property {boolean} [isDrastic] Whether the action cannot be undone.
 * @property {Child} [extra] Additional text or form fields.
 */

/**
 * @template Answer
 * @param {Question & {subject: string}} question
 * @param {(reason: string | undefined, idempotencyKey: string) => Promise<Answer>} send
 * @param {(answer: Answer) => void} then Called on success, unless the user has left the page.
 */
export function ask({ verb, subject, effect, reason = "optional", isDrastic, extra }, send, then) {
  // Every attempt sends the same key, so a retry after a lost response starts no second upgrade.
  const key = newIdempotencyKey();
  const input = h("input", { required: reason === "required", autocomplete: "off" });
  const submit = h("button", { class: isDrastic ? "drastic" : "primary" }, verb);
  const errorSlot = slot();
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
      errorSlot.replaceChildren(errorNotice(error));
    } finally {
      setSending(false);
    }
  }

  /** Keeps the dialog open while a request is in flight. @param {Event} event */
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
      errorSlot,
      h("div", { class: "row end" }, back, submit),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  // Focus "Go back", so that holding down Enter cannot confirm an action that cannot be undone.
  if (isDrastic && reason !== "required") back.focus();
}
