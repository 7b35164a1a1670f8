// The small pieces that pages are made of.

/** @import { Child, Props } from "./dom.js" */
import { h } from "./dom.js";
import { toneOf, words } from "./words.js";

/** Also sets the tab's title. @param {string} title @param {{beside?: Child, below?: Child, actions?: Child}} parts */
export function heading(title, { beside, below, actions } = {}) {
  document.title = `${title} · Kratchet`;
  return h(
    "div",
    { class: "heading" },
    h(
      "div",
      {},
      h("div", { class: "row" }, h("h1", {}, title), beside),
      below && h("p", { class: "muted" }, below),
    ),
    h("div", { class: "row" }, actions),
  );
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return h(
    "section",
    { class: "card", "data-key": title, "aria-label": title },
    h("h2", {}, title),
    children.flat(),
  );
}

/** A place for `patch` to write to, which takes no part in the layout. */
export const slot = () => h("div", { class: "slot" });

/** @param {string} keyword */
export const badge = (keyword) => h("span", { class: `badge ${toneOf(keyword)}` }, words(keyword));

/** A badge that a screen reader announces when it changes. @param {string} state */
export const liveBadge = (state) => h("span", { role: "status", "aria-label": "State" }, badge(state));

/** @param {string | null | undefined} text */
export const code = (text) => (text ? h("code", {}, text) : muted("—"));

/** @param {...Child} children */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/** @param {...Child} children */
export const empty = (...children) => h("p", { class: "empty" }, ...children);

/** @param {string} text @param {() => void} onclick @param {string} [className] */
export function button(text, onclick, className) {
  return h("button", { type: "button", class: className, "data-key": text, onclick }, text);
}

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @param {string} value @param {string} text @param {Props} props */
export const option = (value, text, props = {}) => h("option", { value, "data-key": value, ...props }, text);

/** @param {Props} props @param {() => void} submit @param {...Child} children */
export function form(props, submit, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...props, onsubmit }, ...children);
}

/** @param {Record<string, Child>} entries Those without a value are left out. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  const rows = given.map(([name, value]) =>
    h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl", { class: "facts" }, rows);
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} key
 * @param {Record<string, (item: Item) => Child>} columns
 */
export function table(items, key, columns) {
  const titles = Object.keys(columns).map((title) => h("th", { scope: "col" }, title));
  const rows = items.map((item) => {
    const cells = Object.values(columns).map((cell) => h("td", {}, cell(item)));
    return h("tr", { "data-key": key(item) }, cells);
  });
  return h(
    "div",
    { class: "scroller" },
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)),
  );
}
