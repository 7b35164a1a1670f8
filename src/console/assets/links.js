// The console's routes. They are in the URL's hash, so the server has only one page to serve.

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

/** Parses the current route. Returns null if it is malformed. */
export function currentPlace() {
  const [route = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    const [section = "", name = "", ...rest] = route.split("/").map(decodeURIComponent);
    // A browser resolves "." and ".." in an API path even when they are escaped, so refuse them.
    if (rest.length || name === "." || name === "..") return null;
    return { section, name, query: new URLSearchParams(query.join("?")) };
  } catch {
    return null;
  }
}
