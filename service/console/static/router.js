// Addresses are `#/page?name=value`. They stay in the fragment, so queries and ids reach no server's or proxy's log.
//
// No page is kept. Back reads it again, since it may have been erased or the token revoked, and restores the place.

import { queryString } from "./api.js";
import { fill, h } from "./dom.js";
import { arrive, restorePlace, savePlace } from "./place.js";
import { failure, loading } from "./widgets.js";

// The old page stays this long, so that a quick answer replaces it without a flash.
const PATIENCE_MILLISECONDS = 250;

let outlet, pages;
// The latest drawing. It `isShown` once its page is there, and only then is there a place to save.
let current = null;
// The `form` of filters that has just led to a new `hash`. It stays as it is, since someone may be typing in it.
let filtersInUse = null;

history.scrollRestoration = "manual";

export const address = (page, parameters = {}) => `#/${page}${queryString(parameters)}`;

export function whereAmI() {
  const [, page, query] = /^(?:#\/?)?([^?]*)(.*)$/.exec(location.hash);
  return { page: page || "overview", parameters: new URLSearchParams(query) };
}

/** The named parameters as an object, in which a blank one is null. */
export const chosen = (parameters, names) =>
  Object.fromEntries(names.map((name) => [name, parameters.get(name)?.trim() || null]));

/** A page is a module whose `render(parameters)` gives `{ title, content, shown? }`. */
export function mount(element, table) {
  [outlet, pages, current] = [element, table, null];
}

/** `filters` is the form that leads there, which must be a part of the page's `content` itself. */
export function go(hash, { replace = false, filters = null } = {}) {
  filtersInUse = filters && { form: filters, hash };
  if (hash === location.hash) show({ afresh: true });
  else if (replace) location.replace(hash);
  else location.hash = hash;
}

/** Change the address of the history's current entry, which keeps its place. */
export const amend = (hash) => history.replaceState(history.state, "", hash);

/** Read the page again, and stay in the same place. */
export const refresh = () => show({ patient: true });

/** Show the history's current entry. With `patient`, the old page stays for as long as the new one takes. */
export async function show({ afresh = false, patient = false } = {}) {
  leave();
  const hasBeenHere = arrive({ afresh });
  const drawing = (current = { isShown: false });
  const filters = filtersInUse?.hash === location.hash ? filtersInUse.form : null;
  outlet.ariaBusy = "true";
  const showLoading = () => drawing === current && !patient && !filters && fill(outlet, loading());
  const slow = setTimeout(showLoading, PATIENCE_MILLISECONDS);
  const view = await read();
  clearTimeout(slow);
  // The person may have moved on while it loaded.
  if (drawing !== current) return;
  filtersInUse = null;
  document.title = `${view.title} · Backstory`;
  present(h("div.page", view.content), filters);
  if (view.hasFailed) return;
  drawing.isShown = true;
  if (hasBeenHere) return restorePlace(outlet);
  scrollTo(0, 0);
  if (!filters) view.shown?.();
}

async function read() {
  const { page, parameters } = whereAmI();
  try {
    if (!Object.hasOwn(pages, page)) throw new Error("The console has no such page.");
    return await pages[page].render(parameters);
  } catch (error) {
    return { title: "Can't show this", content: failure(error, refresh), hasFailed: true };
  }
}

function present(page, filters) {
  const parts = [...page.children];
  const position = filters?.isConnected ? parts.findIndex((part) => part.matches("form")) : -1;
  if (position < 0) {
    fill(outlet, page).focus({ preventScroll: true });
  } else {
    for (const part of [...filters.parentElement.children]) if (part !== filters) part.remove();
    filters.before(...parts.slice(0, position));
    filters.after(...parts.slice(position + 1));
  }
  outlet.ariaBusy = null;
}

const leave = () => current?.isShown && savePlace(outlet);

addEventListener("pagehide", leave);

// The browser does nothing for a link to where it already is, such as a session's Start after scrolling down.
addEventListener("click", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (!isPlain || event.target.closest("a")?.href !== location.href) return;
  event.preventDefault();
  show({ afresh: true });
});
