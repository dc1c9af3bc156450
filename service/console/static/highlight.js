// Marks a query's words in a text. It only guesses at the server's stemming, so a hit may show fewer marks than it has.

import { h } from "./dom.js";

const MOST_MARKS = 2000;
const MOST_COMPARED = 40;
const EXCERPT_CHARS = 420;
const LEAD_CHARS = 80;

// From Thai onwards, scripts may run words together, so their terms are looked for as they stand.
const SPACED_WORD = /[[\p{L}\p{N}\p{M}]--[\u0e00-\u1dff\u3040-\ud7af\u{20000}-\u{2ffff}]]+/gv;
// One part of an identifier such as parseHTTPDate.
const PART = /\p{Lu}?[^\p{Lu}]+|\p{Lu}+(?!\p{Ll})/gu;
const SUFFIX = /(?<=...)(?:ations?|ions?|ments?|ing|ed|es|ly|(?<!s)s)$/;

function stem(word) {
  const folded = word.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ß", "ss");
  return folded
    .replace(SUFFIX, "")
    .replace(/(?<=...)(?:ate?|e)$/, "")
    .replace(/y$/, "i")
    .replace(/(?<=..)(\D)\1$/, "$1");
}

/** What to mark, from a search's answer. A query with no terms was taken literally. */
export const wantedBy = ({ terms, phrases, taken_for }, query) =>
  terms.length || phrases.length ? [...phrases, ...terms, ...Object.values(taken_for).flat()] : [query];

export class Highlighter {
  #seen = new Map();

  constructor(wanted = []) {
    wanted = wanted.map((text) => text.trim()).filter(Boolean);
    const words = wanted.filter((text) => text.match(SPACED_WORD)?.[0] === text);
    const literals = wanted.filter((text) => !words.includes(text)).sort((a, b) => b.length - a.length);
    const patterns = literals.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
    this.stems = new Set(words.map(stem));
    this.literal = patterns.length ? new RegExp(patterns.join("|"), "gi") : null;
  }

  /** The text as strings and `mark` elements. */
  marked(text) {
    const pieces = [];
    let position = 0;
    for (const { start, end } of this.#matches(text)) {
      if (end <= position) continue;
      if (pieces.length && start <= position) pieces.at(-1).append(text.slice(position, end));
      else pieces.push(text.slice(position, start), h("mark", text.slice(start, end)));
      position = end;
    }
    return [...pieces, text.slice(position)];
  }

  /** Where the stretch with the most of the words begins. */
  bestIn(text) {
    return densest(this.#matches(text), EXCERPT_CHARS - LEAD_CHARS)?.start ?? 0;
  }

  /** The stretch with the most of the words, marked. `draw` takes that text, and a function that marks a string. */
  excerpt(passage, draw = (text, mark) => mark(text)) {
    const text = passage.replace(/\s+/g, " ").trim();
    const best = this.bestIn(text);
    const from = Math.max(0, Math.min(best - LEAD_CHARS, text.length - EXCERPT_CHARS));
    const start = from && from + text.slice(from, best).indexOf(" ") + 1;
    const limit = from + EXCERPT_CHARS;
    const space = text.lastIndexOf(" ", limit);
    const end = limit < text.length && space > limit - LEAD_CHARS ? space : limit;
    return [start > 0 && "…", draw(text.slice(start, end), (part) => this.marked(part)), end < text.length && "…"];
  }

  /** The word itself, or those of its parts that are wanted. Stemming is slow and words repeat, so it remembers. */
  #wantedIn(word) {
    const isWanted = (part) => this.stems.has(stem(part[0]));
    const whole = { 0: word, index: 0 };
    if (!this.#seen.has(word))
      this.#seen.set(word, isWanted(whole) ? [whole] : [...word.matchAll(PART)].filter(isWanted));
    return this.#seen.get(word);
  }

  #matches(text) {
    const found = [];
    const add = (start, match) => found.push({ start, end: start + match.length, text: match });
    for (const { 0: match, index } of this.literal ? text.matchAll(this.literal) : []) {
      if (add(index, match) > MOST_MARKS) break;
    }
    for (const { 0: word, index } of this.stems.size ? text.matchAll(SPACED_WORD) : []) {
      if (found.length > MOST_MARKS) break;
      for (const part of this.#wantedIn(word)) add(index + part.index, part[0]);
    }
    return found.sort((a, b) => a.start - b.start || b.end - a.end).slice(0, MOST_MARKS);
  }
}

/** Of `{ start, text }` in order, the one with the most different texts within `reach` of its start. */
export function densest(matches, reach) {
  const variety = matches.map(({ start }, index) => {
    const near = matches.slice(index, index + MOST_COMPARED).filter((other) => other.start - start < reach);
    return new Set(near.map(({ text }) => text.toLowerCase())).size;
  });
  return matches[variety.indexOf(Math.max(...variety))];
}
