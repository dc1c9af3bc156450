import { get } from "../api.js";
import { barChart, coverage } from "../charts.js";
import { fill, h } from "../dom.js";
import { count, duration, number, projectScope, sentenceCase, shortened } from "../format.js";
import { address } from "../router.js";
import { command, empty, facts, heading, notice, table, tabs } from "../widgets.js";

const REFRESH_MILLISECONDS = 5000;
const PERIODS = {
  day: { label: "30 days", shown: { month: "short", day: "numeric" } },
  week: { label: "26 weeks", shown: { month: "short", day: "numeric" }, prefix: "Week of " },
  month: { label: "24 months", shown: { month: "short", year: "numeric" } },
};

export async function render(parameters) {
  const period = {
    by: parameters.get("by"),
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    utc_offset: -new Date().getTimezoneOffset(),
  };
  const read = () => Promise.all([get("/v2/overview"), get("/v2/overview/activity", period), get("/v2/status")]);
  let answers = await read();
  const [body, warning] = [h("div.stack", sections(...answers)), h("div.later")];

  async function update() {
    if (!body.isConnected) return;
    try {
      // Drawing again would take the focus from someone who is using the keyboard here.
      const latest = document.hidden || body.querySelector(":focus-visible") ? answers : await read();
      if (JSON.stringify(latest) !== JSON.stringify(answers)) fill(body, sections(...(answers = latest)));
      fill(warning);
    } catch (error) {
      fill(warning, notice(h("strong", "These figures are out of date. "), error.message));
    }
    setTimeout(update, REFRESH_MILLISECONDS);
  }
  setTimeout(update, REFRESH_MILLISECONDS);

  const content = [heading("Overview", "What your token can see, and how the service is keeping up."), warning, body];
  return { title: "Overview", content, live: true };
}

function sections({ totals, projects }, activity, status) {
  const problems = status.problems.map(({ detail, remedy }) => notice(h("strong", detail), h("p", withCode(remedy))));
  if (!totals.sessions && !totals.passages) return [problems, firstSteps(), backlog(status)];
  return [
    problems,
    h(
      "div.tiles",
      tile("Sessions", totals.sessions, count(totals.events, "event"), "sessions"),
      tile("Passages", totals.passages, "Ready to search", "search"),
      tile("Embedded", totals.embedded, coverage(totals.embedded, totals.passages), "search"),
      tile("Memories", totals.memories, "New or active", "memories"),
    ),
    charts(activity),
    h("div.with-aside", byProject(projects), backlog(status)),
  ];
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

function tile(name, value, detail, page) {
  return h(
    "a.tile.panel",
    { href: address(page) },
    h("span", name),
    h("strong", number(value)),
    h("span.quiet", detail),
  );
}

function firstSteps() {
  return empty(
    "sessions",
    "Nothing is stored yet",
    h("p", "Bring in the sessions that your agents have had, and keep the ones to come. This page fills in by itself."),
    facts(
      ["Past sessions", command("backstory import")],
      ["New sessions", command("backstory connect claude")],
      ["Just to try it", command("backstory import --sample")],
    ),
  );
}

function charts({ by, periods }) {
  const { label: span, shown, prefix = "" } = PERIODS[by];
  const chart = (title, name, one, more = () => "") => {
    const bars = periods.map((period) => ({
      label: prefix + new Date(`${period.start}T00:00`).toLocaleDateString(undefined, shown),
      value: period[name],
      detail: count(period[name], one, name) + more(period),
    }));
    return barChart(title, `${number(bars.reduce((sum, bar) => sum + bar.value, 0))} in ${span}`, bars);
  };
  const choices = Object.entries(PERIODS).map(([name, { label }]) => [
    label,
    address("overview", { by: name }),
    name === by,
  ]);
  return h(
    "section.panel",
    h("div.spread", h("h2", "Activity"), tabs("Period", choices)),
    h(
      "div.charts",
      chart("Sessions started", "sessions", "session", ({ events }) => `, ${count(events, "event")}`),
      chart("Memories stored", "memories", "memory"),
    ),
  );
}

function byProject(projects) {
  const largestFirst = projects.toSorted((a, b) => b.passages - a.passages);
  const rows = largestFirst.map(({ project_id: project, sessions, memories, passages, embedded }) => [
    h("a", { href: address("sessions", { project }), title: project }, shortened(project)),
    number(sessions),
    h("a", { href: address("memories", { scope: projectScope(project) }) }, number(memories)),
    number(passages),
    coverage(embedded, passages),
  ]);
  const headers = ["Project", "Sessions", "Memories", "Passages", "Embedded"];
  return h(
    "section.panel",
    h("div.spread", h("h2", "Coverage"), h("span.quiet", count(rows.length, "project"))),
    rows.length && table("table.figures", headers, rows),
  );
}

function backlog({ state, pending, oldest_pending_seconds: oldest, failed, embedding_backlog: unembedded, queues }) {
  const [tone, verdict] =
    state !== "ok" ? ["bad", "Degraded"] : pending ? ["info", "Catching up"] : ["good", "Up to date"];
  const busy = Object.entries(queues).filter(([, depth]) => depth);
  return h(
    "section.panel",
    h("div.spread", h("h2", "Backlog"), h("span.badge", { "data-tone": tone }, verdict)),
    facts(
      ["Waiting, in the whole corpus", number(pending)],
      ["Longest wait", pending ? duration(oldest) : "–"],
      ["Passages to embed", number(unembedded)],
      ...busy.map(([queue, depth]) => [`${sentenceCase(queue)} jobs`, number(depth)]),
      ["Failed jobs", number(failed)],
    ),
  );
}
