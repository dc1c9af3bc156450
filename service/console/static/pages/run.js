import { get, job, may, path } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, number, percent, scopeName, sentenceCase, when } from "../format.js";
import { address, go, refresh } from "../router.js";
import { action, empty, facts, heading, meta, notice, pagedList, panel, stateBadge, toast } from "../widgets.js";

const LOOK_AGAIN_MILLISECONDS = 2000;
// Each action as it is planned, as it was done, and what its second memory is to the first. The weightiest come first.
const ACTIONS = {
  delete: ["delete", "deleted"],
  retire: ["retire", "retired", "In favour of"],
  replace: ["replace", "replaced", "By"],
  set_aside: ["set aside", "set aside"],
  merge: ["merge", "merged", "Into"],
  link_conflict: ["mark as conflicting", "marked as conflicting", "With"],
  abstract: ["add as a summary", "added as a summary"],
  reinforce: ["reinforce", "reinforced"],
  keep: ["keep", "kept"],
};

const isPlan = ({ state }) => state === "previewed" || state === "stopped";
const verb = (run, name) => ACTIONS[name][isPlan(run) ? 0 : 1];

export async function render(parameters) {
  const read = (cursor) => get(path`/v2/maintenance/${parameters.get("id")}`, { cursor });
  const run = await read();
  const title = `${run.dry_run ? "Preview" : "Run"}: ${scopeName(run.scope)}`;
  const changes = run.changes.length
    ? await pagedList("changes", "ol.rows", run, (page) => page.changes.map((change) => changeRow(run, change)), read)
    : noChanges(run);
  const content = [
    heading(title, runMeta(run), actions(run)),
    run.detail && notice(run.detail),
    h("div.with-aside", h("div.stack.tight", run.total && h("h2.overline", summary(run)), changes), details(run)),
  ];
  if (run.state === "running") setTimeout(() => content[0].isConnected && refresh(), LOOK_AGAIN_MILLISECONDS);
  return { title, content };
}

export function runMeta(run) {
  return meta(stateBadge(run.state), when(run.started_at), run.started_by ? `by ${run.started_by}` : "on schedule");
}

export function summary(run) {
  const totals = new Map();
  for (const [name, changes] of Object.values(run.counts).flatMap(Object.entries)) {
    totals.set(name, (totals.get(name) ?? 0) + changes);
  }
  const parts = Object.keys(ACTIONS)
    .filter((name) => totals.has(name))
    .map((name) => `${number(totals.get(name))} ${isPlan(run) ? "to " : ""}${verb(run, name)}`);
  const otherwise = run.skipped ? "nothing changed" : "nothing to change";
  return parts.join(", ") || (run.state === "running" ? "under way" : otherwise);
}

function noChanges({ state, total, skipped }) {
  if (state === "running") return empty("maintenance", "Under way");
  if (total || skipped)
    return empty("maintenance", "No changes to show", h("p", "The memories that it concerned have been deleted."));
  return empty("maintenance", "Nothing to change", h("p", "The scope was tidy already."));
}

function changeRow(run, { action: name, reason, state, uid, content, target, target_content: targetContent }) {
  const link = (selector, id, text) => h(selector, { href: address("memory", { id }) }, text);
  return h(
    "li.change",
    meta(
      h("strong", sentenceCase(state === "skipped" ? ACTIONS[name][0] : verb(run, name))),
      reason,
      ["skipped", "undone", "left_alone"].includes(state) && stateBadge(state),
      state === "skipped" && "it no longer held",
    ),
    uid && content
      ? link("a.lead.plain", uid, content)
      : h(content ? "p.text" : "p.quiet", content ?? "The memory is gone."),
    target && h("p.quiet.target", `${ACTIONS[name][2] ?? "See"}: `, link("a", target, targetContent)),
  );
}

function details({ options, undo, skipped, total, ...run }) {
  return panel(
    "Details",
    facts(
      ["Changes", number(total)],
      ["Skipped, as changed meanwhile", skipped && number(skipped)],
      ["Applies", run.preview && h("a", { href: address("run", { id: run.preview }) }, "A preview")],
      ["Keeps from", `${percent(options.keep_from)} confidence`],
      ["Retires below", options.retire_below === null ? "Never" : `${percent(options.retire_below)} confidence`],
      ["Summaries", options.abstractor ? sentenceCase(options.abstractor) : "None"],
      ["Collects", options.collector.join(", ")],
      ["Deletes for good", options.hard_delete && "Yes"],
      ["Undone by", run.undone_by],
      ["Restored", undo && number(undo.restored)],
      ["Left, as changed since", undo?.left_alone && number(undo.left_alone)],
      ["Beyond restoring", undo?.deleted && number(undo.deleted)],
    ),
    h("p.identifier", run.run_id),
  );
}

function actions(run) {
  if (run.applied_as) return h("a.button", { href: address("run", { id: run.applied_as }) }, "Applied: see the run");
  if (!run.total || !may.maintain(run.scope)) return null;
  if (isPlan(run)) return action("button.primary", run.detail ? "Apply anyway…" : "Apply…", () => apply(run));
  return ["applied", "incomplete"].includes(run.state) && action("button", "Undo…", () => undo(run));
}

function apply({ run_id: previewId, options, detail }) {
  const reversal = options.hard_delete ? "What it deletes is gone for good." : "You can undo it afterwards.";
  ask({
    title: "Apply these changes?",
    content: [
      detail && notice(detail),
      h("p", `Only the changes shown here are made. Any that no longer hold are skipped, and listed. ${reversal}`),
    ],
    verb: "Apply",
    dangerous: options.hard_delete || Boolean(detail),
    act: () => job("POST", path`/v2/maintenance/${previewId}/apply`, { force: Boolean(detail) }),
    done: ({ run_id: id }) => go(address("run", { id })),
  });
}

function undo({ run_id: id }) {
  ask({
    title: "Undo this run?",
    content: h(
      "p",
      "Memories go back to how they were, and its summaries are deleted. Whatever has changed since is left alone.",
    ),
    verb: "Undo",
    act: () => job("POST", path`/v2/maintenance/${id}/undo`),
    done: (run) => {
      toast(`Took back ${count(run.undo.restored, "change")}.`);
      return refresh();
    },
  });
}
