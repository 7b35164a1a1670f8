// Updates the DOM in place, so that a refresh keeps the focus, the selection and typed input.

/** @import { Child } from "./dom.js" */
import { toNodes } from "./dom.js";

/** @param {Element} parent @param {...Child} children */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, toNodes(children));
  // Moving a node in the DOM takes its focus away, so restore it.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * Decides which old node is reused for a new one. The `data-key` or `href` is part of it, so that
 * a focused control never turns into a different control.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute("data-key") ?? node.getAttribute("href") ?? node.classList[0]}`;
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(identity(node));
    if (alike) alike.push(node);
    else spare.set(identity(node), [node]);
  }
  const kept = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) patchNode(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let place = parent.firstChild;
  for (const node of kept) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node} old @param {Node} fresh */
function patchNode(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    old.onclick = fresh.onclick;
    old.onchange = fresh.onchange;
  }
  patchChildren(old, [...fresh.childNodes]);
}
