import { h } from "../dom.js";
import { count } from "../format.js";
import { address, chosen } from "../router.js";
import { sessionList } from "../session-rows.js";
import { command, empty, heading, meta, projectLink } from "../widgets.js";

export async function render(parameters) {
  const { path: file, project } = chosen(parameters, ["path", "project"]);
  if (!file) throw new Error("The link names no file.");
  const options = { selector: "ol.rows.timeline", withProjects: !project };
  const { total, rows } = await sessionList({ file, projects: project && [project] }, options);
  const about = meta(project && projectLink(project), `Changed in ${count(total, "session")}`);
  const search = h("a.button", { href: address("search", { file, project }) }, "Search these sessions");
  const why = h("p.quiet", "For the session behind one line, run ", command(`backstory why ${file}:LINE`));
  return {
    title: file,
    content: [
      heading(file, about, total && search),
      total ? [rows, why] : empty("sessions", "No session that you can see changed it"),
    ],
  };
}
