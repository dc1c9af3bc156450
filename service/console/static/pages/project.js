import { events, get, may, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, projectScope } from "../format.js";
import { markdown } from "../markdown.js";
import { memoryList } from "../memory-rows.js";
import { address } from "../router.js";
import { sentence } from "../sentences.js";
import { sessionList } from "../session-rows.js";
import { heading, meta, section } from "../widgets.js";

const LESSONS_AT_ONCE = 8;
// They tell an agent where the brief begins and ends.
const BRIEF_TAGS = /^<\/?backstory-brief>$/gm;

export async function render(parameters) {
  const id = parameters.get("id") ?? "";
  const scope = projectScope(id);
  const learned = (name, status) =>
    memoryList(name, { scope, status, origin: "learned", limit: LESSONS_AT_ONCE }, { withScope: false });
  const [{ projects }, brief, suggestions, lessons, timeline] = await Promise.all([
    get("/v2/overview"),
    briefPanel(id),
    learned("suggestions", "suggested"),
    learned("lessons"),
    sessionList({ projects: [id], is_subagent: false }, { selector: "ol.rows.timeline", withProjects: false }),
  ]);
  const { sessions = 0, memories = 0 } = projects.find((project) => project.project_id === id) ?? {};
  const about = meta(
    h("a", { href: address("sessions", { project: id }) }, count(sessions, "session")),
    h("a", { href: address("memories", { scope }) }, count(memories, "memory", "memories")),
  );
  const keys = may.change(scope) && " Move with j and k; a accepts, and d dismisses.";
  const noLessons =
    "None yet. A lesson comes when a mistake, a command or a request recurs, or someone lays down a rule.";
  const left = [
    suggestions && section("Suggestions", h("p.quiet", "Agents get these only once accepted.", keys), suggestions),
    section("Lessons", lessons ?? h("p.quiet", noLessons)),
    section("Timeline", timeline.rows || h("p.quiet", "No sessions yet.")),
  ];
  return {
    title: id,
    content: [
      heading(id, about, h("a.button", { href: address("search", { project: id }) }, "Search this project")),
      h("div.with-aside.halves.aside-first", h("div.stack", left), h("aside.sticky", brief)),
    ],
  };
}

/** It follows what is accepted, dismissed or pinned beside it. */
async function briefPanel(id) {
  async function read() {
    const { text } = await post("/v2/brief", { project_id: id });
    return text ? markdown(text.replace(BRIEF_TAGS, "")) : h("p.quiet", "There is nothing to tell them yet.");
  }
  const panel = h("div.panel.brief", await read());
  async function update() {
    if (!panel.isConnected) return events.removeEventListener("changed", update);
    fill(panel, await read().catch((error) => h("p.refusal", sentence(error))));
  }
  events.addEventListener("changed", update);
  return section("The brief that your agents get", panel);
}
