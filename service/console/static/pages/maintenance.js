import { get, job, may } from "../api.js";
import { h } from "../dom.js";
import { scopeName } from "../format.js";
import { address, amend, chosen, go } from "../router.js";
import * as ui from "../widgets.js";
import { runMeta, summary } from "./run.js";

const PAGE_SIZE = 30;
const OPTIONS = ["scope", "below", "summarise", "duplicates"];

export async function render(parameters) {
  const read = (cursor) => get("/v2/maintenance", { limit: PAGE_SIZE, cursor });
  const [first, { scopes }] = await Promise.all([read(), get("/v2/overview")]);
  const maintainable = scopes.map(({ scope }) => scope).filter(may.maintain);
  const help = "Runs start by themselves when a scope has new memories. Each is listed here, and an admin can undo it.";
  const runs = first.runs.length
    ? await ui.pagedList("runs", "ol.rows", first, (page) => page.runs.map(row), read)
    : ui.empty("maintenance", "No runs yet", h("p", help));
  const content = [
    ui.heading("Maintenance", "Merges what was said twice, links what conflicts, and retires what has faded."),
    h(
      maintainable.length ? "div.with-aside.aside-first" : "div",
      h("div.stack.tight", runs),
      maintainable.length && previewForm(maintainable, chosen(parameters, OPTIONS)),
    ),
  ];
  return { title: "Maintenance", content };
}

function row(run) {
  const link = h("a.lead", { href: address("run", { id: run.run_id }) }, `${scopeName(run.scope)}: ${summary(run)}`);
  return h("li", link, runMeta(run));
}

function previewForm(scopes, asked) {
  const button = h("button.primary", "Preview");
  const option = (name, label) =>
    h("label.option", h("input", { type: "checkbox", name, checked: Boolean(asked[name]) }), label);
  const threshold = h("input", {
    type: "number",
    name: "below",
    value: asked.below,
    min: 0,
    max: 100,
    step: "any",
    placeholder: "Never",
  });
  const preview = async ({ scope, summarise, duplicates, below }) => {
    // So that Back from the preview finds the form as it was.
    amend(address("maintenance", { scope, below, summarise, duplicates }));
    const run = await job("POST", "/v2/maintenance", {
      scope,
      dry_run: true,
      abstractor: summarise && "extractive",
      collector: duplicates && ["duplicate"],
      retire_below: below ? below / 100 : null,
    });
    if (button.isConnected) go(address("run", { id: run.run_id }));
  };
  return ui.form(
    "form.panel",
    (fields) => ui.whileBusy(button, () => preview(fields)),
    h("h2", "Start a run"),
    ui.field("Scope", ui.scopeSelect(scopes, asked.scope)),
    ui.field("Retire below this confidence (%)", threshold),
    option("summarise", "Sum up related memories"),
    option("duplicates", "Retire active duplicates"),
    button,
    h("p.quiet", "A preview changes nothing. You can apply it afterwards."),
  );
}
