// Cursor-based paging for a list, with Previous and Next buttons.

import { h } from "./dom.js";

export class Pager {
  /** The cursors of the pages so far: the API only pages forwards. @type {string[]} */
  #cursors = [];
  #limit;

  /** @param {number} limit */
  constructor(limit) {
    this.#limit = limit;
  }

  get query() {
    return { limit: this.#limit, cursor: this.#cursors.at(-1) };
  }

  rewind() {
    this.#cursors = [];
  }

  /** @param {{next_cursor?: string | null}} list @param {() => void} refresh */
  controls({ next_cursor: next }, refresh) {
    const cursors = this.#cursors;
    if (!next && !cursors.length) return null;
    /** @param {string} text @param {string[] | null} to */
    const pageButton = (text, to) => {
      const onclick = () => {
        if (!to) return;
        this.#cursors = to;
        refresh();
      };
      // A `disabled` button would lose the focus on the last page, so `aria-disabled` is used.
      return h("button", { type: "button", "data-key": text, "aria-disabled": String(!to), onclick }, text);
    };
    return h(
      "div",
      { class: "pager" },
      h("span", { class: "muted" }, `Page ${cursors.length + 1}`),
      pageButton("Previous", cursors.length ? cursors.slice(0, -1) : null),
      pageButton("Next", next ? [...cursors, next] : null),
    );
  }
}
