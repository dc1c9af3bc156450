import { job, may, path, tool } from "../api.js";
import { coverage } from "../charts.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, number, sentenceCase } from "../format.js";
import { Highlighter } from "../highlight.js";
import { reveal } from "../reveal.js";
import { address, go } from "../router.js";
import { asText, entries } from "../transcript.js";
import { action, empty, facts, form, heading, panel, searchBox, tabs, toast } from "../widgets.js";
import { sessionMeta } from "./sessions.js";

const LAST_SEQUENCE = 2n ** 63n - 1n;
const STRIDE = 60n;
// Sequences may have gaps of any size. The API counts a citation's margins in records, so they step over those.
const MARGIN = 20;

export async function render(parameters) {
  const [id, at] = [parameters.get("id") ?? "", parameters.get("at") ?? ""];
  const hit = {
    sequence: /^\d+$/.test(at) ? BigInt(at) : null,
    highlighter: new Highlighter(parameters.getAll("mark")),
  };
  const start = hit.sequence ?? (at === "end" ? LAST_SEQUENCE : null);
  const described = tool("session_get", { session_uid: id });
  const source = parameters.get("source") ?? (await described).session.sources.at(-1)?.source_generation;
  const [about, transcript] = await Promise.all([described, source && readTranscript(id, source, start, hit)]);
  const { session } = about;
  const title = session.title ?? id;
  const body = h("div.stack.tight", transcript ? [toolbar(id, source, title), transcript] : noTranscript());
  return {
    title,
    content: [
      heading(title, sessionMeta(session), may.erase(session) && eraseButton(id, title)),
      h("div.with-aside", body, h("aside.stack.sticky", workingMemory(about.working_memory), details(about, source))),
    ],
    shown: () =>
      at === "end" ? body.scrollIntoView({ block: "end" }) : reveal(body.querySelector(".hit"), parameters.get("near")),
  };
}

async function readTranscript(id, source, start, hit) {
  /** The records of a range and its margins. Beyond a margin that is full, there may be more. */
  async function read(first, last, margins) {
    const within = (sequence) => (sequence < 1n ? 1n : sequence > LAST_SEQUENCE ? LAST_SEQUENCE : sequence);
    const citation = {
      session_uid: id,
      source_generation: source,
      first_sequence: within(first),
      last_sequence: within(last),
    };
    const records = [];
    let cursor;
    do {
      const page = await tool("session_records", { citation, ...margins, limit: 200, cursor });
      records.push(...page.records);
      cursor = page.next_cursor;
    } while (cursor);
    const fills = (isBeyond) => records.filter(({ sequence }) => isBeyond(sequence)).length >= MARGIN;
    return { records, before: fills((each) => each < first), after: fills((each) => each > last) };
  }

  const opening = await (start
    ? read(start, start, { before: MARGIN, after: MARGIN })
    : read(1n, STRIDE, { after: MARGIN }));
  const records = opening.records;
  const list = h("div.transcript", entries(records, hit));

  const earlier = action("button.more", "Show earlier", async () => {
    const edge = BigInt(records[0].sequence);
    const page = await read(edge - STRIDE, edge, { before: MARGIN });
    const fresh = page.records.slice(0, -1);
    const anchor = list.firstElementChild ?? list;
    const top = anchor.getBoundingClientRect().top;
    records.unshift(...fresh);
    const drawn = entries(fresh, hit);
    list.prepend(...drawn);
    drawn.at(-1)?.focus({ preventScroll: true });
    if (!page.before) earlier.remove();
    scrollBy(0, anchor.getBoundingClientRect().top - top);
  });
  const following = action("button.more", "Show later", async () => {
    const edge = BigInt(records.at(-1).sequence);
    const page = await read(edge, edge + STRIDE, { after: MARGIN });
    const fresh = page.records.slice(1);
    records.push(...fresh);
    const drawn = entries(fresh, hit);
    list.append(...drawn);
    drawn[0]?.focus({ preventScroll: true });
    if (!page.after) following.replaceWith(theEnd());
  });
  return [opening.before && earlier, list, opening.after ? following : theEnd()];
}

const theEnd = () => h("p.the-end", "End of the session");

function toolbar(id, source, title) {
  return h(
    "div.toolbar",
    form("form", ({ q }) => go(address("search", { q, session: id })), searchBox(`Search in “${title}”`)),
    h("a.button", { href: address("session", { id, source }) }, "Start"),
    h("a.button", { href: address("session", { id, source, at: "end" }) }, "End"),
  );
}

const noTranscript = () =>
  empty("sessions", "No transcript", h("p", "This session has left memories, but sent no events."));

function workingMemory(state) {
  const bullet = (item) => h("li", asText(item));
  const value = (item) => (Array.isArray(item) ? h("ul", item.map(bullet)) : h("p.text", asText(item)));
  const pairs = Object.entries(state ?? {}).map(([name, item]) => [sentenceCase(name), value(item)]);
  return pairs.length && panel("Working memory", h("div.stacked", facts(...pairs)));
}

function details({ session, coverage: sources }, source) {
  const { session_uid: id, parent_session_uid: parent } = session;
  const stored = sources.find((each) => each.source_generation === source);
  const versions = sources.map(({ source_generation: each }, index) => [
    `Version ${index + 1}`,
    address("session", { id, source: each }),
    each === source,
  ]);
  return panel(
    "Details",
    sources.length > 1 && [h("p.quiet", "The transcript was rewritten."), tabs("Versions", versions)],
    stored &&
      facts(
        ["Indexed", coverage(stored.chunked, stored.events)],
        ["Embedded", coverage(stored.embedded, stored.passages)],
        ["Archived", coverage(stored.archived, stored.events)],
        ["Secrets redacted", stored.redactions && number(stored.redactions)],
        ["Quarantined", stored.quarantined && count(stored.quarantined, "record")],
      ),
    parent && h("p.quiet", "A subagent of ", h("a", { href: address("session", { id: parent }) }, "this session")),
    h("p.identifier", id),
  );
}

function eraseButton(id, title) {
  const confirmErasure = () =>
    ask({
      title: "Erase this session?",
      content: [
        h("blockquote", title),
        h("p", "Its transcript and the memories that rest on it alone go for good, and it can't be imported again."),
      ],
      verb: "Erase",
      dangerous: true,
      act: () => job("DELETE", path`/v2/sessions/${id}`),
      done: ({ events = 0, memories = 0 }) => {
        toast(`Erased ${count(events, "event")} and ${count(memories, "memory", "memories")}.`);
        go(address("sessions"), { replace: true });
      },
    });
  return action("button.caution", "Erase…", confirmErasure);
}
