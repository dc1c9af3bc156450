import { get, post, tool } from "../api.js";
import { h } from "../dom.js";
import { asRequest, filterFields, filterForm, FILTERS, NO_PROJECT } from "../filters.js";
import { count, sentenceCase, timeZone, when } from "../format.js";
import { Highlighter, wantedBy } from "../highlight.js";
import { withoutMarkup } from "../markdown.js";
import { memoryRow } from "../memory-rows.js";
import { landmark } from "../reveal.js";
import { address, amend, chosen, refresh } from "../router.js";
import * as ui from "../widgets.js";

const NARROWING = [...FILTERS, "kind", "session"];
// Each choice of where to look, and what it asks of the API.
const PARTS = {
  turn: ["Conversation", { kinds: ["turn"] }],
  user: ["What users said", { role: "user" }],
  assistant: ["What agents said", { role: "assistant" }],
  tool: ["Tools", { kinds: ["tool"] }],
};
const [USUAL_HITS, MOST_HITS, MEMORIES_BESIDE] = [20, 50, 4];
const LAG = "What was imported just now may still be being indexed.";

export async function render(parameters) {
  const asked = chosen(parameters, ["q", "all", ...NARROWING]);
  const [overview, results] = await Promise.all([get("/v2/overview"), search(asked).catch(ui.refusalNotice)]);
  const controls = searchForm(asked, overview);
  return {
    title: asked.q ?? "Search",
    content: [ui.heading("Search"), controls, asked.session && onlyIn(asked), results ?? invitation(overview.totals)],
    shown: () => asked.q || controls.elements.q.focus(),
  };
}

function searchForm(asked, overview) {
  const parts = [["", "Everything"], ...Object.entries(PARTS).map(([name, [label]]) => [name, label])];
  return filterForm(
    "search",
    h("div.search-row", ui.searchBox("Ask about a past session", asked.q), h("button.primary", "Search")),
    filterFields(asked, overview, ui.field("In", ui.select("kind", parts, asked.kind))),
    h("input", { type: "hidden", name: "session", value: asked.session }),
  );
}

const onlyIn = (asked) =>
  ui.meta(
    h("span", "Only in ", h("a", { href: address("session", { id: asked.session }) }, "one session")),
    h("a", { href: address("search", { ...asked, session: null }) }, "Search every session"),
  );

function invitation({ passages }) {
  if (!passages) {
    return ui.empty(
      "search",
      "Nothing to search yet",
      h("p", "Bring in your agents' sessions first."),
      ui.command("backstory import"),
    );
  }
  const help = 'Ask in your own words, or paste an error, a path or a name. A "quoted phrase" must occur in every hit.';
  return ui.empty("search", `Search ${count(passages, "passage")}`, h("p", help));
}

async function search(asked) {
  const filters = asRequest(asked);
  if (!asked.q) return null;
  const answer = await tool("session_search", {
    query: asked.q,
    ...filters,
    ...PARTS[asked.kind]?.[1],
    time_zone: timeZone(),
    session_uid: asked.session,
    limit: asked.all ? MOST_HITS : USUAL_HITS,
    context: 0,
  });
  const wanted = wantedBy(answer.query, asked.q);
  const highlighter = new Highlighter(wanted);
  const hits = answer.results.map((hit) => hitRow(hit, highlighter, wanted));
  const mayBeMore = !asked.all && hits.length === USUAL_HITS;
  return [
    answer.mode === "lexical_only" && ui.wordsOnly(answer.vector),
    h(
      "div.with-aside",
      h(
        "section.stack.tight",
        hits.length
          ? [h("h2.overline", `Best ${count(hits.length, "passage")}`), h("ol.rows.hits", hits)]
          : nothingFound(asked, answer.query),
        mayBeMore && ui.action("button.more", `Show the best ${MOST_HITS}`, () => showMore(asked)),
      ),
      h("aside", !asked.session && ui.later(null, () => relatedMemories(asked, highlighter))),
    ),
  ];
}

async function showMore(asked) {
  amend(address("search", { ...asked, all: 1 }));
  await refresh();
  document.querySelectorAll(".hits .lead")[USUAL_HITS]?.focus({ preventScroll: true });
}

function hitRow({ citation, session, session_uid: id, ...hit }, highlighter, mark) {
  const isTool = hit.kind === "tool";
  const text = isTool ? hit.preview : withoutMarkup(hit.preview);
  const href = address("session", {
    id,
    source: citation.source_generation,
    at: citation.first_sequence,
    mark,
    near: hit.truncated ? landmark(hit.preview, highlighter.bestIn(hit.preview)) : null,
  });
  return h(
    "li",
    h("a.lead", { href }, session.title ?? id),
    h(isTool ? "p.excerpt.mono" : "p.excerpt", { dir: "auto" }, highlighter.excerpt(text)),
    ui.meta(
      hit.project_ids.map(ui.tag),
      sentenceCase(hit.role),
      hit.undated ? "Undated" : when(hit.timestamp),
      session.owner,
    ),
  );
}

function nothingFound(asked, { phrases, only_about_time: isOnlyAboutTime }) {
  const say = (title, help, ...links) => ui.empty("search", title, h("p", help), ...links);
  if (NARROWING.some((name) => asked[name])) {
    const narrowedBy = asked.since || asked.until ? "these dates" : "these filters";
    const widen = h("a", { href: address("search", { q: asked.q }) }, "Search without the filters");
    return say("No passage matches", `Nothing within ${narrowedBy} matches.`, widen);
  }
  if (isOnlyAboutTime) {
    const latest = h("a", { href: address("sessions") }, "See the latest sessions");
    return say("Nothing was said then", `No session that you can see has a message from that time. ${LAG}`, latest);
  }
  return say("No passage matches", `Try ${phrases.length ? "it without quotation marks" : "other words"}. ${LAG}`);
}

async function relatedMemories({ q, project }, highlighter) {
  const request = { query: q, project_id: project === NO_PROJECT ? null : project, limit: MEMORIES_BESIDE };
  const { results } = await post("/v2/memories/search", request);
  // Some memory is always the nearest in meaning, however far off. A shared word shows that it is about the same thing.
  const rows = results
    .filter((memory) => memory.explain.lexical)
    .map((memory) => memoryRow(memory, { highlighter, brief: true }));
  return rows.length && ui.section("Related memories", h("ol.rows", rows));
}
