// Scrolls to a hit. Its record may be many screens long, and the passage that was found is only a piece of it.

import { densest } from "./highlight.js";

const LANDMARK_LETTERS = 40;
const PASSAGE_PIXELS = 500;
const GLANCE_PIXELS = 250;

/** A passage's first letters and digits, which stay the same however its markup is drawn. */
export const landmark = (text) => (text.match(/[\p{L}\p{N}]/gu) ?? []).slice(0, LANDMARK_LETTERS).join("");

export function reveal(entry, near) {
  if (!entry) return;
  entry.focus({ preventScroll: true });
  const top = (element) => element.getBoundingClientRect().top;
  const passage = near && find(entry, landmark(near));
  const from = top(passage || entry);
  const marks = [...entry.querySelectorAll("mark")]
    .map((mark) => ({ start: top(mark), text: mark.textContent }))
    .filter(({ start }) => !passage || (start >= from && start < from + PASSAGE_PIXELS));
  scrollBy(0, (densest(marks, GLANCE_PIXELS)?.start ?? from) - innerHeight * 0.4);
}

/** A range around the place where the letters begin. */
function find(entry, letters) {
  const walker = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
  const pattern = new RegExp([...letters].join("[^\\p{L}\\p{N}]*"), "u");
  let offset = entry.textContent.search(pattern);
  for (let node; offset >= 0 && (node = walker.nextNode()); offset -= node.length) {
    if (offset < node.length) {
      const range = new Range();
      range.setStart(node, offset);
      range.setEnd(node, offset + 1);
      return range;
    }
  }
  return null;
}
