import { get } from "../api.js";
import { h } from "../dom.js";
import { asRequest, filterFields, filterForm, FILTERS } from "../filters.js";
import { count } from "../format.js";
import { address, chosen } from "../router.js";
import { sessionList } from "../session-rows.js";
import { command, empty, heading, refusalNotice } from "../widgets.js";

export async function render(parameters) {
  const asked = chosen(parameters, FILTERS);
  const [overview, found] = await Promise.all([get("/v2/overview"), list(asked).catch(refusalNotice)]);
  return {
    title: "Sessions",
    content: [heading("Sessions"), filterForm("sessions", filterFields(asked, overview)), found],
  };
}

async function list(asked) {
  const { total, rows } = await sessionList(asRequest(asked));
  if (total) return h("section.stack.tight", h("h2.overline", `${count(total, "session")}, the latest first`), rows);
  if (FILTERS.some((name) => asked[name]))
    return empty("sessions", "No session matches", h("a", { href: address("sessions") }, "Clear the filters"));
  const help = h("p", "Import the transcripts that your agents have left on your machine.");
  return empty("sessions", "No sessions yet", help, command("backstory import"));
}
