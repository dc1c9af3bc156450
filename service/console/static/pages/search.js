import { get, post, tool } from "../api.js";
import { h } from "../dom.js";
import { count, sentenceCase, when } from "../format.js";
import { Highlighter, wantedBy } from "../highlight.js";
import { landmark } from "../reveal.js";
import { address, go } from "../router.js";
import {
  command,
  empty,
  field,
  form,
  heading,
  later,
  meta,
  notice,
  projectSelect,
  searchBox,
  select,
  tag,
  wordsOnly,
} from "../widgets.js";
import { memoryRow } from "./memories.js";

const FILTERS = ["project", "kind", "since", "until", "session"];
const KINDS = [
  ["", "Everything"],
  ["turn", "Conversation"],
  ["tool", "Tools"],
];
const [USUAL_HITS, MOST_HITS, MEMORIES_BESIDE] = [20, 50, 4];

export async function render(parameters) {
  const asked = Object.fromEntries(
    ["q", "all", ...FILTERS].map((name) => [name, parameters.get(name)?.trim() || null]),
  );
  // A refused query keeps its form, so that it can be put right.
  const [{ projects, totals }, results] = await Promise.all([
    get("/v2/overview"),
    asked.q && search(asked).catch((error) => notice(error.message)),
  ]);
  const controls = searchForm(asked, projects);
  return {
    title: asked.q ?? "Search",
    content: [heading("Search"), controls, results || invitation(totals)],
    shown: () => asked.q || controls.elements.q.focus(),
  };
}

function searchForm(asked, projects) {
  const date = (name) => h("input", { type: "date", name, value: asked[name], max: "9999-12-31" });
  const everywhere = address("search", { ...asked, session: null });
  const controls = form(
    "form.stack.tight",
    (fields) => go(address("search", { ...fields, session: asked.session })),
    h("div.search-row", searchBox("Ask about a past session", asked.q), h("button.primary", "Search")),
    h(
      "div.filters",
      field("Project", projectSelect(projects, asked.project)),
      field("In", select("kind", KINDS, asked.kind)),
      field("From", date("since")),
      field("To", date("until")),
      asked.session &&
        h("span.meta", "Only in", tag(asked.session), h("a", { href: everywhere }, "Search every session")),
    ),
  );
  controls.addEventListener("change", ({ target }) => target.matches("select") && asked.q && controls.requestSubmit());
  return controls;
}

function invitation({ passages }) {
  if (!passages) {
    return empty(
      "search",
      "Nothing to search yet",
      h("p", "Bring in your agents' sessions first."),
      command("backstory import"),
    );
  }
  const help = 'Ask in your own words, or paste an error, a path or a name. A "quoted phrase" must occur in every hit.';
  return empty("search", `Search ${count(passages, "passage")}`, h("p", help));
}

async function search(asked) {
  const answer = await tool("session_search", {
    query: asked.q,
    projects: asked.project && [asked.project],
    kinds: asked.kind && [asked.kind],
    // The dates mean the person's own days, not UTC's.
    since: asked.since && new Date(`${asked.since}T00:00`),
    until: asked.until && new Date(`${asked.until}T23:59:59.999`),
    session_uid: asked.session,
    limit: asked.all ? MOST_HITS : USUAL_HITS,
    context: 0,
  });
  const wanted = wantedBy(answer.query, asked.q);
  const highlighter = new Highlighter(wanted);
  const hits = answer.results.map((hit) => hitRow(hit, highlighter, wanted));
  const mayBeMore = !asked.all && hits.length === USUAL_HITS;
  return [
    answer.mode === "lexical_only" && wordsOnly(answer.vector),
    h(
      "div.with-aside",
      h(
        "section.stack.tight",
        hits.length
          ? [h("h2.overline", `Best ${count(hits.length, "passage")}`), h("ol.rows.hits", hits)]
          : nothingFound(asked),
        mayBeMore &&
          h("a.button.more", { href: address("search", { ...asked, all: 1 }) }, `Show the best ${MOST_HITS}`),
      ),
      h("aside", !asked.session && later(null, () => relatedMemories(asked, highlighter))),
    ),
  ];
}

function hitRow({ citation, session, session_uid: id, ...hit }, highlighter, mark) {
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
    h(hit.kind === "tool" ? "p.excerpt.mono" : "p.excerpt", { dir: "auto" }, highlighter.excerpt(hit.preview)),
    meta(hit.project_ids.map(tag), sentenceCase(hit.role), when(hit.timestamp)),
  );
}

function nothingFound(asked) {
  const widen = h("a", { href: address("search", { q: asked.q }) }, "Search without the filters");
  const help = h("p", "Try fewer words or no quotation marks. What was imported just now may still be being indexed.");
  return empty("search", "No passage matches", help, FILTERS.some((name) => asked[name]) && widen);
}

async function relatedMemories({ q, project }, highlighter) {
  const { results } = await post("/v2/memories/search", { query: q, project_id: project, limit: MEMORIES_BESIDE });
  // Some memory is always the nearest in meaning, however far off. A shared word shows that it is about the same thing.
  const rows = results
    .filter((memory) => memory.explain.lexical)
    .map((memory) => memoryRow(memory, { highlighter, brief: true }));
  return rows.length && h("div.stack.tight", h("h2.overline", "Related memories"), h("ol.rows", rows));
}
