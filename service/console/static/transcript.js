// Draws a session's records: messages in full, and each tool call folded together with its result.

import { writeLargeIntegers } from "./api.js";
import { append, fill, h } from "./dom.js";
import { number, sentenceCase, when } from "./format.js";
import { Highlighter } from "./highlight.js";

const SHOWN_CHARS = 12_000;
const GIST_CHARS = 200;
const SPEAKERS = { user_text: "User", assistant_text: "Assistant", turn_complete: "Assistant" };
const TELLING_INPUTS = ["command", "cmd", "file_path", "pattern", "path", "query", "url", "description"];
// Code, bold and headings. Links and images stay as they were typed, so a transcript can't lead anywhere.
const INLINE = /`([^`\n]{1,500})`|\*\*([^*`\n]{1,500})\*\*|^#{1,6} (.+)$/gm;
const FENCE = /^ *```[\w+#.-]*\r?$\n?/m;
const UNMARKED = new Highlighter();

/** `hit` is `{ sequence, highlighter }`: the record to unfold and mark. */
export function entries(records, hit) {
  const unanswered = new Map();
  return records
    .map(({ kind, record, sequence, timestamp }) => {
      const isHit = BigInt(sequence) === hit.sequence;
      const marker = isHit ? hit.highlighter : UNMARKED;
      const body = (value, draw) => clamped(asText(value), isHit, (text) => draw(text, marker));
      const call = kind === "tool_result" && unanswered.get(record.tool_use_id);
      let entry;
      if (kind in SPEAKERS) {
        entry = (isHit || asText(record.text)) && message(kind, record, timestamp, body(record.text, prose));
      } else if (kind === "tool_call") {
        entry = fold(asText(record.tool_name) || "Tool", gist(record.tool_input), body(record.tool_input, code));
        unanswered.set(record.tool_use_id, entry);
      } else if (kind === "tool_result") {
        unanswered.delete(record.tool_use_id);
        entry = call || fold("Result", gist(record.tool_result));
        if (record.is_error) append(entry.querySelector("summary"), h("span.badge", { "data-tone": "bad" }, "Failed"));
        append(entry, h("div.result", body(asText(record.tool_result) || "(no output)", code)));
      } else if (kind === "system_text" || isHit) {
        entry = fold(sentenceCase(kind), gist(record.text), body(record.text ?? record, code));
      }
      if (isHit) {
        entry.classList.add("hit");
        entry.open = true;
      }
      if (entry) entry.tabIndex = -1;
      return !call && entry;
    })
    .filter(Boolean);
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

const fold = (name, summary, body) => h("details.fold", h("summary", h("strong", name), h("span.gist", summary)), body);

function gist(input) {
  const telling = TELLING_INPUTS.map((name) => input?.[name]).find(Boolean);
  return asText(telling ?? input).slice(0, GIST_CHARS);
}

function clamped(text, whole, draw) {
  if (whole || text.length <= SHOWN_CHARS) return draw(text);
  const onclick = () => fill(holder, draw(text)).focus({ preventScroll: true });
  const rest = h("button.small", { onclick }, `Show all ${number(text.length)} characters`);
  const holder = h("div", { tabindex: -1 }, draw(`${text.slice(0, SHOWN_CHARS)}…`), rest);
  return holder;
}

const code = (text, marker) => h("pre", marker.marked(text));

function prose(text, marker) {
  const block = (part, index) =>
    index % 2 ? code(part.trimEnd(), marker) : part.trim() && h("p.text", { dir: "auto" }, inline(part.trim(), marker));
  return h("div.prose", text.split(FENCE).map(block));
}

function inline(text, marker) {
  // Splitting on a pattern with three groups gives plain text, then each group, over and over.
  const wrappers = [null, "code", "strong", "strong"];
  return text.split(INLINE).map((part, index) => {
    const wrapper = wrappers[index % wrappers.length];
    return part && (wrapper ? h(wrapper, marker.marked(part)) : marker.marked(part));
  });
}
