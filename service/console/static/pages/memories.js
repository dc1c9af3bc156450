import { get, job, may, me, path, post } from "../api.js";
import { ask } from "../dialog.js";
import { h, icon } from "../dom.js";
import { count, number, percent, projectOf, projectScope, scopeName, shortened, when } from "../format.js";
import { Highlighter, wantedBy } from "../highlight.js";
import { address, go } from "../router.js";
import * as ui from "../widgets.js";

const STATUSES = [
  ["Live", null],
  ["Superseded", "superseded"],
  ["Stale", "stale"],
  ["All", "all"],
];
const MOST_HITS = 50;
const MENU_CHARS = 18;

export async function render(parameters) {
  const asked = Object.fromEntries(
    ["scope", "status", "q"].map((name) => [name, parameters.get(name)?.trim() || null]),
  );
  const [overview, rows] = await Promise.all([get("/v2/overview"), asked.q ? search(asked) : list(asked)]);
  const writable = knownScopes(overview, asked.scope).filter(may.change);
  const statuses = STATUSES.map(([label, status]) => [
    label,
    address("memories", { ...asked, status }),
    status === asked.status,
  ]);
  const toolbar = h(
    "div.toolbar",
    ui.form("form", ({ q }) => go(address("memories", { ...asked, q })), ui.searchBox("Search memories", asked.q)),
    ui.tabs("Status", statuses),
  );
  const add = writable.length && ui.action("button.primary", "Add a memory", () => addMemory(writable, asked.scope));
  const content = [
    ui.heading("Memories", "What your agents carry from one session to the next.", add),
    h("div.with-menu", scopeMenu(overview, asked), h("div.stack.tight", toolbar, rows)),
  ];
  return { title: asked.scope ? `Memories: ${scopeName(asked.scope)}` : "Memories", content };
}

/** Every scope that can be offered, whether or not it holds a memory yet. */
function knownScopes({ projects }, chosen) {
  const names = [...projects.map((project) => project.project_id), ...me.projects.filter((name) => name !== "*")];
  return [...new Set([...names.map(projectScope), chosen, "user", "org"].filter(Boolean))];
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
      h("span.name", { title: scope }, scope ? shortened(scopeName(scope), MENU_CHARS) : "Every scope"),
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

async function list({ scope, status }) {
  const read = (cursor) => get("/v2/memories", { scope, status, cursor });
  const first = await read();
  if (first.memories.length)
    return ui.pagedList("ol.rows", first, (page) => page.memories.map((each) => memoryRow(each)), read);
  if (status && status !== "all") {
    const help = "A memory is superseded when it is corrected or merged, and stale once it is retired.";
    return ui.empty("memories", `No ${status} memories`, h("p", help));
  }
  const help = h("p", "Agents store memories as they work. You can store one too.");
  return ui.empty("memories", "No memories here yet", help, ui.command('backstory remember "We deploy on Tuesdays."'));
}

async function search({ q, scope, status }) {
  const answer = await post("/v2/memories/search", {
    query: q,
    project_id: projectOf(scope),
    status,
    limit: MOST_HITS,
  });
  const highlighter = new Highlighter(wantedBy(answer.query, q));
  const rows = answer.results.map((each) => memoryRow(each, { highlighter }));
  const searched = projectOf(scope) ? "this project and the wider scopes" : "every scope";
  return [
    answer.mode === "lexical_only" && ui.wordsOnly(answer.vector),
    rows.length
      ? [h("h2.overline", `Closest in ${searched}`), h("ol.rows", rows)]
      : ui.empty("search", "No memory matches", h("p", `It looked in ${searched}. Try other words.`)),
  ];
}

export function memoryRow(memory, { highlighter = new Highlighter(), brief = false } = {}) {
  const { uid, content, scope, status, level, sessions } = memory;
  const about = [
    percent(memory.effective_confidence) + " confident",
    sessions.length && count(sessions.length, "session"),
    when(memory.created_at),
  ];
  return h(
    "li.memory",
    h("a.lead", { href: address("memory", { id: uid }), dir: "auto" }, highlighter.excerpt(content)),
    ui.meta(
      ui.scopeTag(scope),
      status !== "active" && !brief && ui.stateBadge(status),
      level && "Summary",
      brief ? [] : about,
    ),
    // A pin on a merged memory would go to the one that it was merged into, which this row does not show.
    !brief && ["new", "active"].includes(memory.status) && pinButton(memory),
  );
}

/** A toggle or, for someone who can't change the memory, a sign that it is pinned. */
export function pinButton({ uid, scope, pinned }) {
  if (!may.change(scope))
    return pinned && h("span.pin", { title: "Pinned", role: "img", "aria-label": "Pinned" }, icon("pin"));
  const toggle = async () => {
    ({ pinned } = await job("PATCH", path`/v2/memories/${uid}`, { pinned: !pinned }));
    button.ariaPressed = pinned;
    ui.toast(pinned ? "Pinned. Maintenance will leave it alone." : "Unpinned.");
  };
  const about = { "aria-label": "Pin", title: "Pin", "aria-pressed": String(pinned) };
  const button = ui.action("button.pin", icon("pin"), toggle, about);
  return button;
}

export const contentField = (text) =>
  ui.field("Memory", h("textarea", { name: "content", rows: 5, required: true }, text));

function addMemory(scopes, chosen) {
  ask({
    title: "Add a memory",
    content: [contentField(), ui.field("Scope", ui.scopeSelect(scopes, chosen))],
    verb: "Save",
    act: (fields) => job("POST", "/v2/memories", fields),
    done: ({ uid }) => go(address("memory", { id: uid })),
  });
}
