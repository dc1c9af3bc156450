// Where the person is on a page: how far they have scrolled, what they have unfolded and what has the focus. Each entry
// of the history has its own place, which outlasts a reload. It holds no stored text: pages are always read afresh.

const KEY = "backstory.places";
const MOST_KEPT = 50;

const places = new Map(JSON.parse(sessionStorage.getItem(KEY)));
let entry = null;

/** What the page's parts note for themselves, such as how many pages of a list are shown. */
export let notes = {};

/** Take up the place of the history's current entry. Returns whether the person has been there before. */
export function arrive({ afresh = false } = {}) {
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
  if (afresh) places.delete(entry);
  notes = places.get(entry)?.notes ?? {};
  return places.has(entry);
}

export function savePlace(outlet) {
  const unfolded = folds(outlet).flatMap((fold, index) => (fold.open ? [index] : []));
  const name = outlet.contains(document.activeElement) && nameOf(document.activeElement);
  const focus = name && [name, named(outlet, name).indexOf(document.activeElement)];
  places.delete(entry);
  places.set(entry, { notes, top: scrollY, unfolded, focus });
  if (places.size > MOST_KEPT) places.delete(places.keys().next().value);
  sessionStorage.setItem(KEY, JSON.stringify([...places]));
}

export function restorePlace(outlet) {
  const { top, unfolded, focus } = places.get(entry);
  folds(outlet).forEach((fold, index) => (fold.open = unfolded.includes(index)));
  if (focus) named(outlet, focus[0])[focus[1]]?.focus({ preventScroll: true });
  scrollTo(0, top);
}

export function forgetPlaces() {
  places.clear();
  sessionStorage.removeItem(KEY);
}

const folds = (outlet) => [...outlet.querySelectorAll("details")];
// Buttons have no name here, since the one that now stands in their place may act on something else.
const nameOf = (element) => element.getAttribute("href") ?? element.getAttribute("name");
const named = (outlet, name) => [...outlet.querySelectorAll("[href], [name]")].filter((each) => nameOf(each) === name);
