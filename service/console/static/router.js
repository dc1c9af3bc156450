// Addresses are `#/page?name=value`. They stay in the fragment, so queries and ids reach no server's or proxy's log.

import { events, queryString } from "./api.js";
import { fill, h } from "./dom.js";
import { failure, loading } from "./widgets.js";

const MOST_KEPT = 12;
// The old page stays this long, so that a quick answer replaces it without a flash.
const PATIENCE_MILLISECONDS = 250;

// What the latest history entries showed, so that Back returns to the same rows, scroll position and focus.
const kept = new Map();
let outlet, pages, current;

history.scrollRestoration = "manual";
events.addEventListener("changed", () => {
  kept.clear();
  if (current) current.keep = false;
});

export const address = (page, parameters = {}) => `#/${page}${queryString(parameters)}`;

export function whereAmI() {
  const [, page, query] = /^(?:#\/?)?([^?]*)(.*)$/.exec(location.hash);
  return { page: page || "overview", parameters: new URLSearchParams(query) };
}

/** A page is a module whose `render(parameters)` gives `{ title, content, shown?, live? }`. */
export function mount(element, table) {
  [outlet, pages, current] = [element, table, null];
  kept.clear();
}

export function go(hash, { replace = false } = {}) {
  if (hash === location.hash) open();
  else if (replace) location.replace(hash);
  else location.hash = hash;
}

// The browser does nothing for a link to where it already is, such as a session's Start after scrolling down.
addEventListener("click", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (!isPlain || event.target.closest("a")?.href !== location.href) return;
  event.preventDefault();
  open();
});

/** Draw the page again, without scrolling. */
export async function refresh() {
  const top = scrollY;
  if (await draw()) scrollTo(0, top);
}

/** Show the history's current entry. */
export async function show() {
  if (current?.keep) {
    kept.set(current.entry, { ...current, top: scrollY, focused: document.activeElement });
    if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  }
  if (!history.state) history.replaceState(Math.random(), "");
  if (!kept.has(history.state)) return open();
  present((current = kept.get(history.state)));
  // The fields hold what led away from here.
  outlet.querySelectorAll("form").forEach((form) => form.reset());
  current.focused.focus({ preventScroll: true });
  scrollTo(0, current.top);
}

async function open() {
  // A filter keeps the focus, so that the arrow keys can go on through its options.
  const filter = outlet.querySelector("select:focus")?.name;
  const view = await draw();
  if (!view) return;
  scrollTo(0, 0);
  if (filter) outlet.querySelector(`select[name=${filter}]`)?.focus();
  view.shown?.();
}

async function draw() {
  const { page, parameters } = whereAmI();
  const view = (current = { entry: history.state, keep: false });
  outlet.ariaBusy = "true";
  const slow = setTimeout(() => view === current && fill(outlet, loading()), PATIENCE_MILLISECONDS);
  try {
    if (!Object.hasOwn(pages, page)) throw new Error("The console has no such page.");
    const drawn = await pages[page].render(parameters);
    Object.assign(view, drawn, { keep: !drawn.live, node: h("div.page", drawn.content) });
  } catch (error) {
    Object.assign(view, { title: "Can't show this", node: h("div.page", failure(error, open)) });
  }
  clearTimeout(slow);
  // The person may have moved on while it loaded.
  if (view !== current) return null;
  present(view);
  return view;
}

function present({ title, node }) {
  document.title = `${title} · Backstory`;
  fill(outlet, node).focus({ preventScroll: true });
  outlet.ariaBusy = null;
}
