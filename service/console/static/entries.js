// Draws a session's records: messages in full, and each tool call folded together with its result.

import { writeLargeIntegers } from "./api.js";
import { fill, h } from "./dom.js";
import { number, sentenceCase, when } from "./format.js";
import { markdown } from "./markdown.js";
import { notes } from "./place.js";

const SHOWN_CHARS = 12_000;
const GIST_CHARS = 200;
const SPEAKERS = { user_text: "User", assistant_text: "Assistant", turn_complete: "Assistant" };
const TELLING_INPUTS = ["command", "cmd", "file_path", "pattern", "path", "query", "url", "description"];

/**
 * `parts` is one record, or a tool call and its result. `hit` is `{ sequence, highlighter }`: the record to unfold and
 * mark. Returns nothing for a record with nothing to read.
 */
export function entry(parts, hit) {
  const isHit = parts.some(({ sequence }) => sequence === hit.sequence);
  // Output is also found by the command that it came from, so both halves of a hit are marked.
  const body = ({ sequence }, value, draw) => {
    if (!isHit) return clamped(asText(value), String(sequence), draw);
    const drawn = draw(asText(value), (text) => hit.highlighter.marked(text));
    drawn.classList.toggle("cited", sequence === hit.sequence);
    return drawn;
  };
  const [{ kind, record, timestamp }] = parts;
  let element = null;
  if (kind === "tool_call" || kind === "tool_result") {
    element = toolUse(parts, body);
  } else if (kind in SPEAKERS) {
    if (isHit || asText(record.text)) element = message(kind, record, timestamp, body(parts[0], record.text, markdown));
  } else if (kind === "system_text" || isHit) {
    element = fold([sentenceCase(kind), gist(record.text)], body(parts[0], record.text ?? record, code));
  }
  if (element) element.tabIndex = -1;
  if (isHit) element.classList.add("hit");
  if (isHit) element.open = true;
  return element;
}

/** Any JSON value as lines of `name: value`, in which a file's text keeps its line breaks. */
export function asText(value) {
  if (value == null || typeof value !== "object") return String(value ?? "");
  const json = (item) => (typeof item === "string" ? item : JSON.stringify(item, writeLargeIntegers, 2));
  if (Array.isArray(value)) return value.map(json).join("\n");
  return Object.entries(value)
    .map(([name, item]) => `${name}: ${json(item)}`)
    .join("\n");
}

function message(kind, { speaker }, timestamp, body) {
  const header = h("header", h("strong", asText(speaker) || SPEAKERS[kind]), when(timestamp));
  return h("article.message", { "data-kind": kind }, header, body);
}

function toolUse(parts, body) {
  const [call, result] = ["tool_call", "tool_result"].map((kind) => parts.find((part) => part.kind === kind));
  const { tool_name: name, tool_input: input } = call?.record ?? {};
  const { tool_result: output, is_error: hasFailed } = result?.record ?? {};
  const summary = call ? [asText(name) || "Tool", gist(input)] : ["Result", gist(output)];
  return fold(
    [...summary, hasFailed && h("span.badge", { "data-tone": "bad" }, "Failed")],
    call && body(call, input, code),
    h("div.result", result ? body(result, asText(output) || "(no output)", code) : h("p.quiet", "No result follows.")),
  );
}

const fold = ([name, about, badge], ...body) =>
  h("details.fold", h("summary", h("strong", name), h("span.gist", about), badge), body);

function gist(input) {
  const telling = TELLING_INPUTS.map((name) => input?.[name]).find(Boolean);
  return asText(telling ?? input).slice(0, GIST_CHARS);
}

function clamped(text, key, draw) {
  if (text.length <= SHOWN_CHARS || notes.inFull?.includes(key)) return draw(text);
  const onclick = () => {
    (notes.inFull ??= []).push(key);
    fill(holder, draw(text)).focus({ preventScroll: true });
  };
  const rest = h("button.small", { onclick }, `Show all ${number(text.length)} characters`);
  const holder = h("div", { tabindex: -1 }, draw(`${text.slice(0, SHOWN_CHARS)}…`), rest);
  return holder;
}

const code = (text, mark = (plain) => plain) => h("pre", mark(text));
