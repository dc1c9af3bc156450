// Scrolls to a hit. Its record may be many screens long, and the excerpt that was shown is only a piece of it.

import { densest } from "./highlight.js";

const LANDMARK_LETTERS = 32;
const GLANCE_PIXELS = 250;

const lettersOf = (text) => text.match(/[\p{L}\p{N}]/gu) ?? [];

/** The letters and digits on each side of a position, which stay the same however the markup is drawn. */
export function landmark(text, position) {
  const [before, after] = [text.slice(0, position), text.slice(position)].map(lettersOf);
  return `${before.slice(-LANDMARK_LETTERS).join("")}-${after.slice(0, LANDMARK_LETTERS).join("")}`;
}

export function reveal(entry, near) {
  if (!entry) return;
  entry.focus({ preventScroll: true });
  const top = (element) => element.getBoundingClientRect().top;
  const [before, after = ""] = (near ?? "").split("-");
  // A passage may name a tool's fields otherwise than the page does, so one side alone may have to do.
  const spot = find(entry, before, after) ?? find(entry, "", after) ?? find(entry, before, "");
  const marked = entry.querySelector(".cited:has(mark)") ?? entry;
  const marks = [...marked.querySelectorAll("mark")].map((mark) => ({ start: top(mark), text: mark.textContent }));
  scrollBy(0, (spot ? top(spot) : (densest(marks, GLANCE_PIXELS)?.start ?? top(entry))) - innerHeight * 0.4);
}

/** A range at the place between the two runs of letters. */
function find(entry, before, after) {
  if (!before && !after) return null;
  const spread = (letters) => lettersOf(letters).map((letter) => `${letter}[^\\p{L}\\p{N}]*`);
  const match = new RegExp(`(${spread(before).join("")})${spread(after).join("")}`, "u").exec(entry.textContent);
  if (!match) return null;
  const walker = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
  let offset = Math.min(match.index + match[1].length, match.input.length - 1);
  while (walker.nextNode() && offset >= walker.currentNode.length) offset -= walker.currentNode.length;
  const range = new Range();
  range.setStart(walker.currentNode, offset);
  range.setEnd(walker.currentNode, offset + 1);
  return range;
}
