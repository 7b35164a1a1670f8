// The console's own addresses. They live in the hash, so the server has one page to serve.

import { path } from "./api.js";
import { h } from "./dom.js";

/** @typedef {"clusters" | "upgrades" | "rollouts"} Section */

/** @param {Section} section @param {string} name */
export const address = (section, name) => path`#/${section}/${name}`;

/** @param {Section} section @param {string} name @param {string} text */
export const link = (section, name, text = name) => h("a", { href: address(section, name) }, text);

/** @param {Section} section @param {string} name */
export function goTo(section, name) {
  location.hash = address(section, name);
}

/** Null if the address cannot name anything. */
export function currentPlace() {
  const [route = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    const [section = "", name = "", ...rest] = route.split("/").map(decodeURIComponent);
    // No escaping keeps a browser from reading these two as steps in a path.
    if (rest.length || name === "." || name === "..") return null;
    return { section, name, query: new URLSearchParams(query.join("?")) };
  } catch {
    return null;
  }
}
