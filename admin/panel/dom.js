// Builds and updates elements. Strings always become text, never markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, unless they would come out the same. What has
 * not changed thus keeps its selection, and is not read aloud again.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const next = children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
  const now = element.childNodes;
  if (next.length !== now.length || next.some((node, i) => !node.isEqualNode(now[i]))) element.replaceChildren(...next);
}

/**
 * Makes nodes the children of parent. It moves the others around the one that
 * holds the focus, since a node that is moved loses it.
 * @param {HTMLElement} parent
 * @param {Element[]} nodes
 */
export function arrange(parent, nodes) {
  const focused = [...parent.children].find((child) => child.contains(document.activeElement));
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next || node === focused) next = node.nextElementSibling;
    else parent.insertBefore(node, next);
  }
  if (focused && !nodes.includes(focused)) {
    parent.tabIndex = -1; // so that the Tab key goes on from here
    parent.focus({ preventScroll: true });
  }
}

/**
 * @param {string} text
 * @param {() => unknown} action
 * @param {Record<string, string>} [attributes]
 */
export function button(text, action, attributes) {
  const element = h("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} name
 * @param {string[][]} options pairs of value and text
 */
export function select(name, options) {
  return h("select", { name }, ...options.map(([value, text]) => h("option", { value }, text)));
}

/**
 * @param {"good" | "bad" | "warn" | "info" | "plain"} tone
 * @param {string} text
 */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/**
 * @param {string} title
 * @param {string} lead
 * @param {Child[]} tools
 */
export const heading = (title, lead, ...tools) =>
  h("div", { class: "heading" }, h("div", {}, h("h2", {}, title), h("p", {}, lead)), ...tools);

/** The attributes of a field that takes a name or an address, and not prose. */
export const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * @param {string} label
 * @param {() => unknown} onInput
 */
export function searchBox(label, onInput) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, ...verbatim });
  input.addEventListener("input", onInput);
  return input;
}
