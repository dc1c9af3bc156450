import { get } from "../api.js";
import { h } from "../dom.js";
import { NO_PROJECT } from "../filters.js";
import { count } from "../format.js";
import { address } from "../router.js";
import { command, empty, heading, meta } from "../widgets.js";

export async function render() {
  const { projects, without_project: rest } = await get("/v2/overview");
  const row = (href, name, { sessions, memories }) =>
    h(
      "li",
      h("a.lead", { href }, name),
      meta(count(sessions, "session"), memories && count(memories, "memory", "memories")),
    );
  const rows = projects.map((each) => row(address("project", { id: each.project_id }), each.project_id, each));
  if (rest.sessions) rows.push(row(address("sessions", { project: NO_PROJECT }), "No project", rest));
  const help = [h("p", "Each repository that your agents have worked in becomes one."), command("backstory import")];
  return {
    title: "Projects",
    content: [
      heading("Projects", "What each has learned, and what its agents are told."),
      rows.length ? h("ol.rows", rows) : empty("projects", "No projects yet", help),
    ],
  };
}
