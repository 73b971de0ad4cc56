// Builds the page's elements, and keeps them up to date. Strings become text nodes: nothing here parses markup.

export const $ = (id) => document.getElementById(id);

// el takes a tag with its classes, as in "div.notice.bad". Children that are false or empty are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  return fill(node, children);
}

export function svg(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

export function fill(node, children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// keyed lets update recognise an element that has moved among its siblings.
export const keyed = (key, node) => withAttributes(node, { "data-key": key });

export function button(spec, name, label, onclick) {
  return Object.assign(keyed(name, withAttributes(el(spec, label), { type: "button", name })), { onclick });
}

export const notice = (tone, text, detail) => el("div.notice." + tone, text, detail && el("pre", detail));

// update gives a node new children by changing the ones that it has, so that focus and a selection stay where they are.
export function update(node, children) {
  patchChildren(node, fill(document.createElement("div"), children));
}

function patchChildren(node, model) {
  const spare = [...node.childNodes];
  const children = [...model.childNodes].map((wanted) => {
    const i = spare.findIndex((old) => old.nodeName === wanted.nodeName && old.dataset?.key === wanted.dataset?.key);
    return i < 0 ? wanted : patch(spare.splice(i, 1)[0], wanted);
  });
  for (const old of spare) {
    if (old.contains(document.activeElement)) node.closest("[tabindex]")?.focus({ preventScroll: true });
    old.remove();
  }
  // Moving an element takes focus and the selection from it, so the others move around the one that has them.
  const fixed = children.findIndex((child) => child.parentNode === node && isInUse(child));
  let next = null;
  for (let i = children.length - 1; i >= 0; i--) {
    const child = children[i];
    if (i !== fixed && (child.parentNode !== node || child.nextSibling !== next)) node.insertBefore(child, next);
    next = child;
  }
}

function patch(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data && !isSelected(old)) old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = wanted.onclick;
  patchChildren(old, wanted);
  return old;
}

export function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const isInUse = (node) => node.contains(document.activeElement) || isSelected(node);
