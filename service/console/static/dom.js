// The only way that the console makes elements. A string among the children always becomes a text node.

/** `h("a.button", { href, onclick }, "Label")`. The attributes are optional; empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return append(element, children);
}

export function append(element, ...children) {
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  return append(element, children);
}

/**
 * Make `old` look like `fresh`, touching only what differs, so that focus, scroll and selection stay. An element that
 * stays keeps its old listeners, so those must read what they need from the page.
 */
export function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.className !== fresh.className) return old.replaceWith(fresh);
  if (old instanceof Text) return old.data === fresh.data || old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  olds.slice(freshes.length).forEach((child) => child.remove());
  freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
}

const ICONS = {
  overview: "M4 20V11M10 20V4M16 20v-6M21 20H3",
  projects: "M3 6h6l2 2.5h10V19H3z",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  sessions: "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12.5h5",
  memories: "M6 4h12v17l-6-4.5L6 21z",
  promotions: "M12 16V4M7 9l5-5 5 5M4 15v5h16v-5",
  maintenance: "M4 7h9m4 0h3M4 17h3m4 0h9M13 7a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  pin: "M8 4h8M10 4v6l-3 4h10l-3-4V4M12 14v7",
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.3",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  path.setAttribute("d", ICONS[name]);
  return append(svg, path);
}
