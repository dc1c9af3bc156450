// Draws a message's Markdown from markdown-it's tokens. Messages are full of code that nobody fenced, so whatever
// could be either stays as it was typed.

import { h } from "./dom.js";
import MarkdownIt from "./vendor/markdown-it.js";

// Left out are links, images and HTML, so that a transcript can't lead anywhere; and the rules for escapes, entities
// and line ends, which would eat a path's backslashes and a line's indentation.
const RULES = ["table", "code", "fence", "blockquote", "hr", "list", "heading", "backticks", "emphasis"];
const parser = new MarkdownIt("zero").enable(RULES);

// Asterisks that touch these belong to code, as in 2**3 or src/**/x.
const CODE_BEFORE = /[\w/)\]]$/;
const CODE_AFTER = /^[\w/([]/;

const letterCount = (text) => text.replace(/\P{L}+/gu, "").length;

/** `mark` turns a string into strings and elements. */
export function markdown(text, mark = (plain) => plain) {
  const tokens = parser.parse(text, {});
  // A lone # may as well begin a comment, unless it opens a text that has sections below it.
  const hasSections = tokens.some(({ markup }) => markup === "##");
  if (hasSections && tokens[0].markup === "#") tokens[0].isTitle = true;
  const drawn = h("div.prose", drawAll(nested(tokens), mark));
  // Markdown drops a table's surplus cells, and what is nested too deeply. A transcript must show every word.
  const isWhole = letterCount(drawn.textContent) === letterCount(text);
  return isWhole ? drawn : h("div.prose", h("p.text", { dir: "auto" }, mark(text)));
}

/** Only the code and emphasis of a text that is shown in a row of a list. */
export const inlineMarkdown = (text, mark = (plain) => plain) => drawAll(parser.parseInline(text, {}), mark);

/** What `markdown` draws, as text that can be cut anywhere and run into one line. */
export function withoutMarkup(text) {
  const drawn = markdown(text);
  const each = (selector, change) => drawn.querySelectorAll(selector).forEach(change);
  each("figcaption", (caption) => caption.remove());
  each("li", (item) => item.prepend(`${item.getAttribute("value") ?? ""}${item.dataset.marker.replace("*", "•")} `));
  each(".title, th, td", (label) => label.textContent.startsWith("# ") || label.append(" ·"));
  each("p, pre, th, td", (block) => block.append("\n"));
  return drawn.textContent.replace(/ ·\n$/, "");
}

/** The flat list of tokens as a tree, in which each opening token has what it encloses as its `children`. */
function nested(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting < 0) open.pop();
    else if (token.type !== "text" || token.content) open.at(-1).children.push(token);
    if (token.nesting > 0) open.push(Object.assign(token, { children: [] }));
  }
  return open[0].children;
}

const drawAll = (tokens, mark) => tokens.map((token, index) => draw(token, mark, tokens[index - 1], tokens[index + 1]));

function draw(token, mark, previous, next) {
  const { type, tag, markup, content, info, children } = token;
  const inside = () => drawAll(children ?? [], mark);
  switch (type) {
    case "inline":
      return drawAll(nested(children), mark);
    case "text":
      return mark(content);
    case "code_inline":
      return h("code", mark(content));
    case "fence":
    case "code_block":
      return h("figure.code", info.trim() && h("figcaption", info.trim()), h("pre", mark(content.trimEnd())));
    case "paragraph_open":
      return h("p.text", { dir: "auto" }, inside());
    case "heading_open":
      return h("p.title", { dir: "auto" }, markup === "#" && !token.isTitle && "# ", inside());
    case "list_item_open":
      // A + may be a line of a diff, and a list's own numbers may skip.
      return h("li", { value: info || null, "data-marker": markup }, inside());
    case "table_open":
      return h("div.scroller", h("table", inside()));
    case "em_open":
    case "strong_open":
      return isEmphasis(markup, previous, next) ? h(tag, inside()) : [markup, inside(), markup];
    default:
      return h(tag, inside());
  }
}

/** Underscores never are, since __init__ and _private_ are names far more often. */
function isEmphasis(markup, previous, next) {
  const text = (token) => (token?.type === "text" ? token.content : "");
  return markup.startsWith("*") && !CODE_BEFORE.test(text(previous)) && !CODE_AFTER.test(text(next));
}
