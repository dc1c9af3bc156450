import { get, job, may, me, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { number, projectOf, projectScope, scopeName, wrapping } from "../format.js";
import { Highlighter, wantedBy } from "../highlight.js";
import { memoryList, memoryRow } from "../memory-rows.js";
import { address, chosen, go } from "../router.js";
import * as ui from "../widgets.js";

// Each tab's label, what it asks of the API, and what to say when it is empty.
const VIEWS = {
  live: ["Live", {}],
  pinned: ["Pinned", { pinned: true }, "A pinned memory is in every brief, and maintenance leaves it alone."],
  learned: ["Learned", { origin: "learned" }, "Backstory learns from what recurs in a project's sessions."],
  suggested: ["Suggested", { status: "suggested" }, "A lesson that Backstory isn't sure of waits here for a person."],
  superseded: ["Superseded", { status: "superseded" }, "A memory is superseded when it is corrected or merged."],
  stale: ["Stale", { status: "stale" }, "A memory is stale once it is retired or dismissed."],
  all: ["All", { status: "all" }],
};
const MOST_HITS = 50;
// The choice in a list of scopes that lets the person name a project.
const ANOTHER_PROJECT = projectScope("");

export async function render(parameters) {
  const asked = chosen(parameters, ["scope", "status", "q"]);
  const view = Object.hasOwn(VIEWS, asked.status) ? asked.status : "live";
  const found = (asked.q ? search(asked, view) : list(asked, view)).catch(ui.refusalNotice);
  const [overview, rows] = await Promise.all([get("/v2/overview"), found]);
  const writable = knownScopes(overview, asked.scope).filter(may.change);
  const views = Object.entries(VIEWS).map(([status, [label]]) => [
    label,
    address("memories", { ...asked, status }),
    status === view,
  ]);
  const toolbar = h(
    "div.toolbar",
    ui.form("form", ({ q }) => go(address("memories", { ...asked, q })), ui.searchBox("Search memories", asked.q)),
    ui.tabs("Show", views),
  );
  const add = writable.length && ui.action("button.primary", "Add a memory", () => addMemory(writable, asked.scope));
  const content = [
    ui.heading("Memories", "What your agents carry from one session to the next.", add),
    h("div.with-menu", scopeMenu(overview, asked), h("div.stack.tight", toolbar, rows)),
  ];
  return { title: asked.scope ? `Memories: ${scopeName(asked.scope)}` : "Memories", content };
}

/** Every scope that can be offered, whether or not it holds a memory yet. */
function knownScopes({ projects }, current) {
  const names = [...projects.map((project) => project.project_id), ...me.projects.filter((name) => name !== "*")];
  return [...new Set([...names.map(projectScope), current, "user", "org"].filter(Boolean))];
}

function scopeMenu({ scopes, totals }, asked) {
  const counts = new Map([
    [null, totals.memories],
    ["user", 0],
    ["org", 0],
  ]);
  for (const { scope, memories } of scopes) counts.set(scope, memories);
  if (!counts.has(asked.scope)) counts.set(asked.scope, 0);
  const link = ([scope, memories]) =>
    h(
      "a",
      { href: address("memories", { ...asked, scope }), "aria-current": scope === asked.scope && "true" },
      h("span.name", scope ? wrapping(scopeName(scope)) : "Every scope"),
      h("span.quiet", number(memories)),
    );
  const [wider, projects] = [false, true].map((wanted) =>
    [...counts].filter(([scope]) => !!projectOf(scope) === wanted),
  );
  return h(
    "nav.menu",
    { "aria-label": "Scope" },
    wider.map(link),
    projects.length && h("h2.overline", "Projects"),
    projects.map(link),
  );
}

async function list({ scope }, view) {
  const [label, query, help] = VIEWS[view];
  const rows = await memoryList("memories", { scope, ...query });
  if (rows) return rows;
  if (help) return ui.empty("memories", `No ${label.toLowerCase()} memories`, h("p", help));
  const invitation = h("p", "Agents store memories as they work. You can store one too.");
  return ui.empty(
    "memories",
    "No memories here yet",
    invitation,
    ui.command('backstory remember "We deploy on Tuesdays."'),
  );
}

async function search(asked, view) {
  const { q, scope } = asked;
  const answer = await post("/v2/memories/search", { query: q, scope, ...VIEWS[view][1], limit: MOST_HITS });
  const highlighter = new Highlighter(wantedBy(answer.query, q));
  const rows = answer.results.map((each) => memoryRow(each, { highlighter }));
  const searched = scope ? scopeName(scope) : "every scope";
  const widen = scope && h("a", { href: address("memories", { ...asked, scope: null }) }, "Search every scope");
  return [
    answer.mode === "lexical_only" && ui.wordsOnly(answer.vector),
    rows.length
      ? [h("h2.overline", `Closest in ${searched}`), h("ol.rows", rows)]
      : ui.empty("search", "No memory matches", h("p", `It looked in ${searched}.`), widen),
  ];
}

export const contentField = (text) =>
  ui.field("Memory", h("textarea", { name: "content", rows: 5, required: true }, text));

function addMemory(scopes, current) {
  const options = scopes.map((scope) => [scope, scopeName(scope)]);
  if (me.projects.includes("*")) options.push([ANOTHER_PROJECT, "Another project…"]);
  const picker = ui.select("scope", options, current);
  const project = h("input", { name: "project", autocomplete: "off", placeholder: "github.com/acme/shop" });
  const projectField = ui.field("The project's id", project);
  const offerProject = () => {
    project.required = picker.value === ANOTHER_PROJECT;
    projectField.hidden = !project.required;
  };
  offerProject();
  picker.addEventListener("change", offerProject);
  ask({
    title: "Add a memory",
    content: [contentField(), ui.field("Scope", picker), projectField],
    verb: "Save",
    act: ({ content, scope, project: id }) =>
      job("POST", "/v2/memories", { content, scope: scope === ANOTHER_PROJECT ? projectScope(id.trim()) : scope }),
    done: ({ uid }) => go(address("memory", { id: uid })),
  });
}
