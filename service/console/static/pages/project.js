import { events, get, may, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, projectScope, timeZone } from "../format.js";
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
  const [about, brief, suggestions, lessons, timeline] = await Promise.all([
    following("div", () => counts(id)),
    following("div.panel.brief", () => briefOf(id)),
    learned("suggestions", "suggested"),
    learned("lessons"),
    sessionList({ projects: [id], is_subagent: false }, { selector: "ol.rows.timeline", withProjects: false }),
  ]);
  const keys = may.change(scope) && " Move with j and k; a accepts, and d dismisses.";
  const noLessons =
    "None yet. A lesson comes when a mistake, a command or a request recurs, or someone lays down a rule.";
  const left = [
    suggestions && section("Suggestions", h("p.quiet", "Agents get these only once accepted.", keys), suggestions),
    section("Lessons", lessons ?? h("p.quiet", noLessons)),
    section("Timeline", timeline.rows || h("p.quiet", "No sessions yet.")),
  ];
  const right = section("The brief that your agents get", brief);
  return {
    title: id,
    content: [
      heading(id, about, h("a.button", { href: address("search", { project: id }) }, "Search this project")),
      h("div.with-aside.halves.aside-first", h("div.stack", left), h("aside.sticky", right)),
    ],
  };
}

async function counts(id) {
  const { projects } = await get("/v2/overview");
  const { sessions = 0, memories = 0 } = projects.find((project) => project.project_id === id) ?? {};
  return meta(
    h("a", { href: address("sessions", { project: id }) }, count(sessions, "session")),
    h("a", { href: address("memories", { scope: projectScope(id) }) }, count(memories, "memory", "memories")),
  );
}

async function briefOf(id) {
  const { text } = await post("/v2/brief", { project_id: id, time_zone: timeZone() });
  return text ? markdown(text.replace(BRIEF_TAGS, "")) : h("p.quiet", "There is nothing to tell them yet.");
}

/** A part that is read again when something beside it is accepted, dismissed or pinned. */
async function following(selector, read) {
  const part = h(selector, await read());
  let latest = null;
  async function update() {
    if (!part.isConnected) return events.removeEventListener("changed", update);
    const reading = (latest = read().catch((error) => h("p.refusal", sentence(error))));
    const content = await reading;
    if (reading === latest) fill(part, content);
  }
  events.addEventListener("changed", update);
  return part;
}
