// One page of a list at a time, however long the list is.

import { h } from "./dom.js";

export class Pager {
  /** The cursors that led here, since the API only pages forwards. @type {string[]} */
  #trail = [];
  #limit;

  /** @param {number} limit */
  constructor(limit) {
    this.#limit = limit;
  }

  get query() {
    return { limit: this.#limit, cursor: this.#trail.at(-1) };
  }

  rewind() {
    this.#trail = [];
  }

  /** @param {{next_cursor?: string | null}} list @param {() => void} refresh */
  controls({ next_cursor: next }, refresh) {
    const trail = this.#trail;
    if (!next && !trail.length) return null;
    /** @param {string} text @param {string[] | null} to */
    const turn = (text, to) => {
      const onclick = () => {
        if (!to) return;
        this.#trail = to;
        refresh();
      };
      // Not `disabled`, which would drop the focus on the last page.
      return h("button", { type: "button", "data-key": text, "aria-disabled": String(!to), onclick }, text);
    };
    return h(
      "div",
      { class: "pager" },
      h("span", { class: "muted" }, `Page ${trail.length + 1}`),
      turn("Previous", trail.length ? trail.slice(0, -1) : null),
      turn("Next", next ? [...trail, next] : null),
    );
  }
}
