import { get } from "../api.js";
import { barChart, coverage, keepReading } from "../charts.js";
import { h, patch } from "../dom.js";
import { NO_PROJECT } from "../filters.js";
import { count, duration, number, projectScope, sentenceCase, timeZone, when } from "../format.js";
import { address } from "../router.js";
import { sentence } from "../sentences.js";
import { command, empty, facts, heading, notice, projectLink, table, tabs } from "../widgets.js";

const REFRESH_MILLISECONDS = 5000;
// Longer than the server waits for a provider, and short enough that a frozen server is soon not called up to date.
const TIMEOUT_MILLISECONDS = 6000;
const PERIODS = {
  day: { label: "30 days", shown: { month: "short", day: "numeric" } },
  week: { label: "26 weeks", shown: { month: "short", day: "numeric" }, prefix: "Week of " },
  month: { label: "24 months", shown: { month: "short", year: "numeric" } },
};

export async function render(parameters) {
  const period = { by: parameters.get("by"), time_zone: timeZone(), utc_offset: -new Date().getTimezoneOffset() };
  const read = (options) =>
    Promise.all([
      get("/v2/overview", {}, options),
      get("/v2/overview/activity", period, options),
      get("/v2/status", {}, options),
    ]);
  let [answers, readAt] = [await read(), new Date()];
  const body = sections(...answers);

  async function update() {
    if (!body.isConnected) return;
    if (document.hidden) return document.addEventListener("visibilitychange", update, { once: true });
    let outage = null;
    try {
      [answers, readAt] = [await read({ timeout: TIMEOUT_MILLISECONDS }), new Date()];
    } catch (error) {
      outage = notice(
        h("strong", "These figures are out of date. "),
        sentence(error),
        " They are from ",
        when(readAt.toISOString()),
        ".",
      );
    }
    patch(body, sections(...answers, outage));
    keepReading(body);
    setTimeout(update, REFRESH_MILLISECONDS);
  }
  setTimeout(update, REFRESH_MILLISECONDS);

  const content = [heading("Overview", "What your token can see, and how the service is keeping up."), body];
  return { title: "Overview", content };
}

function sections(overview, activity, status, outage) {
  const { totals } = overview;
  const problems = status.problems.map(({ detail, remedy }) => notice(h("strong", detail), h("p", withCode(remedy))));
  // The notices have a holder even when there are none, so that what follows stays in place when one comes.
  const notices = h("div.stack.notices", outage ?? problems);
  if (!totals.sessions && !totals.passages) return h("div.stack", notices, firstSteps(), backlog(status, outage));
  return h(
    "div.stack",
    notices,
    h(
      "div.tiles",
      tile("Sessions", totals.sessions, count(totals.events, "event"), "sessions"),
      tile("Passages", totals.passages, "Ready to search", "search"),
      tile("Embedded", totals.embedded, coverage(totals.embedded, totals.passages), "search"),
      tile("Memories", totals.memories, "New or active", "memories"),
    ),
    charts(activity),
    h("div.with-aside", byProject(overview), backlog(status, outage)),
  );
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

function byProject({ projects, without_project: rest }) {
  const sessionsLink = (project, sessions) => h("a", { href: address("sessions", { project }) }, number(sessions));
  const largestFirst = projects.toSorted((a, b) => b.passages - a.passages);
  const rows = largestFirst.map(({ project_id: project, sessions, memories, passages, embedded }) => [
    projectLink(project),
    sessionsLink(project, sessions),
    h("a", { href: address("memories", { scope: projectScope(project) }) }, number(memories)),
    number(passages),
    coverage(embedded, passages),
  ]);
  if (rest.sessions) {
    const { sessions, passages, embedded } = rest;
    rows.push(["No project", sessionsLink(NO_PROJECT, sessions), "–", number(passages), coverage(embedded, passages)]);
  }
  const headers = ["Project", "Sessions", "Memories", "Passages", "Embedded"];
  return h(
    "section.panel",
    h("div.spread", h("h2", "Coverage"), h("span.quiet", count(projects.length, "project"))),
    rows.length && table("table.figures", headers, rows),
  );
}

function verdictOn({ state, pending }) {
  if (state !== "ok") return ["bad", "Degraded"];
  return pending ? ["info", "Catching up"] : ["good", "Up to date"];
}

function backlog(status, outage) {
  const { pending, oldest_pending_seconds: oldest, failed, embedding_backlog: unembedded, queues } = status;
  const [tone, verdict] = outage ? ["bad", "Unknown"] : verdictOn(status);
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
