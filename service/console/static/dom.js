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

const ICONS = {
  overview: "M4 20V11M10 20V4M16 20v-6M21 20H3",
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
