import { get, tool } from "../api.js";
import { h } from "../dom.js";
import { count, when } from "../format.js";
import { address, go } from "../router.js";
import { command, empty, field, heading, meta, pagedList, projectSelect, tag } from "../widgets.js";

const PAGE_SIZE = 50;

export async function render(parameters) {
  const project = parameters.get("project") || null;
  const list = (cursor) => tool("session_list", { projects: project && [project], limit: PAGE_SIZE, cursor });
  const [first, { projects }] = await Promise.all([list(), get("/v2/overview")]);
  const picker = projectSelect(projects, project);
  picker.addEventListener("change", () => go(address("sessions", { project: picker.value })));
  const help = [
    h("p", "Import the transcripts that your agents have left on your machine."),
    command("backstory import"),
  ];
  const content = [
    heading("Sessions", `${count(first.total, "session")}, the latest first.`, h("form", field("Project", picker))),
    first.total
      ? pagedList("ol.rows", first, (page) => page.sessions.map(row), list)
      : empty("sessions", "No sessions yet", help),
  ];
  return { title: "Sessions", content };
}

function row(session) {
  const link = h(
    "a.lead",
    { href: address("session", { id: session.session_uid }) },
    session.title ?? session.session_uid,
  );
  return h("li", link, sessionMeta(session));
}

export function sessionMeta(session) {
  const {
    project_ids: projects,
    harness,
    owner,
    events,
    first_timestamp: started,
    parent_session_uid: parent,
  } = session;
  return meta(projects.map(tag), when(started), count(events, "event"), harness, owner, parent && "Subagent");
}
