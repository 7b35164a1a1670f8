// The dialog that labels many clusters at once.

/** @import { Labelled } from "contract" */
/** @import { Field } from "../parts/fields.js" */
import { send } from "../lib/api.js";
import { count } from "../lib/words.js";
import { ask } from "../parts/dialog.js";
import { labelsIn } from "../parts/fields.js";

/** @type {Field} */
const LABEL_CHANGES = {
  name: "labels",
  label: "Labels",
  placeholder: "env=prod, team=shop",
  isRequired: true,
  help: "Write env=prod to set a label, and env- to remove it.",
};

/** @param {{selector: string, clusters?: string[]}} which */
export function askToLabel(which) {
  const { selector, clusters } = which;
  ask({
    verb: "Label",
    subject: clusters ? count(clusters.length, "cluster") : selector === "*" ? "every cluster" : selector,
    effect: "Labels decide which freezes, windows, protections and tokens apply to a cluster.",
    fields: [LABEL_CHANGES],
    async send(values) {
      /** @type {Labelled} */
      const { matched, changed } = await send("/clusters", {
        method: "PATCH",
        body: { ...which, labels: labelsIn(values.labels) },
      });
      return () =>
        ask({
          verb: "Labelled",
          effect: `${changed.length.toLocaleString()} of ${count(matched, "cluster")} changed.`,
        });
    },
  });
}
