// The filters that search and the list of sessions share. They live in the address, and apply as soon as they change.

import { h } from "./dom.js";
import { address, go } from "./router.js";
import { field, form, select } from "./widgets.js";

export const FILTERS = ["project", "since", "until", "owner", "branch", "file", "automated"];
// No project can have this id.
export const NO_PROJECT = "*";
const DRIVERS = [
  ["", "Anyone"],
  ["no", "A person"],
  ["yes", "A script"],
];
// A year that is half typed is a date too, but an earlier one than this.
const [FIRST_DAY, LAST_DAY] = ["1970-01-01", "9999-12-31"];

/** A form whose fields are the parameters of `page`. */
export function filterForm(page, ...content) {
  // After a search, the focus goes on to the results. After a filter it stays, for the next one.
  const apply = (fields) =>
    go(address(page, fields), { filters: document.activeElement.type === "search" ? null : controls });
  const controls = form("form.stack.tight", apply, content);
  controls.addEventListener("change", ({ target }) => {
    if (target.type !== "search" && controls.checkValidity()) controls.requestSubmit();
  });
  return controls;
}

/** `own` are the page's further fields, which follow the project. */
export function filterFields(asked, overview, ...own) {
  const date = (name) => h("input", { type: "date", name, value: asked[name], min: FIRST_DAY, max: LAST_DAY });
  const text = (name, placeholder) => h("input.short", { name, value: asked[name], placeholder, autocomplete: "off" });
  return h(
    "div.filters",
    field("Project", projectSelect(overview, asked.project)),
    own,
    field("From", date("since")),
    field("To", date("until")),
    field("Owner", text("owner", "me, or a name")),
    field("Branch", text("branch", "Any")),
    field("Changed", text("file", "A file's path")),
    field("Run by", select("automated", DRIVERS, asked.automated)),
  );
}

function projectSelect({ projects, without_project: rest }, chosen) {
  const ids = new Set([...projects.map((project) => project.project_id), rest.sessions && NO_PROJECT, chosen]);
  const options = [...ids].filter(Boolean).map((id) => [id, id === NO_PROJECT ? "No project" : id]);
  return select("project", [["", "All projects"], ...options], chosen);
}

/** The filters as the session tools take them. Throws if the dates make no sense. */
export function asRequest({ project, since, until, owner, branch, file, automated }) {
  // The dates mean the person's own days, not UTC's.
  const period = { since: since && dayAt(since, "00:00"), until: until && dayAt(until, "23:59:59.999") };
  if (since && until && since > until) throw new Error("The From date is after the To date, so no day lies between.");
  const place = project === NO_PROJECT ? { has_project: false } : { projects: project && [project] };
  return { ...place, ...period, owner, branch, file, automated: automated && automated === "yes" };
}

function dayAt(day, time) {
  // A date field takes only a day that exists, whereas Date turns 30 February into March.
  if (!h("input", { type: "date", value: day }).value) throw new Error(`There is no such date as ${day}.`);
  return new Date(`${day}T${time}`);
}
