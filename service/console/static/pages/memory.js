import { get, job, may, path, tool } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { percent, scopeName, sentenceCase, when } from "../format.js";
import { changeMemory, evidenceAddress, isLive, pinButton, privacyBadge } from "../memory-rows.js";
import { address, go, refresh } from "../router.js";
import * as ui from "../widgets.js";
import { contentField } from "./memories.js";

const LINKED_AT_ONCE = 8;
// How each type of link reads from the memory that holds it, and from its target.
const RELATIONS = {
  SAME_AS: ["Same as", "Same as"],
  SUPERSEDES: ["Replaces", "Replaced by"],
  ABSTRACTS: ["Sums up", "Summed up in"],
  CONFLICTS_WITH: ["Conflicts with", "Conflicts with"],
};

const route = (uid) => path`/v2/memories/${uid}`;

export async function render(parameters) {
  const memory = await get(route(parameters.get("id")));
  const { scope, content, merged_into: survivorId } = memory;
  // Pinning, correcting or deleting a merged memory changes the one that it was merged into.
  const standing = survivorId ? await get(route(survivorId)) : memory;
  const scopeLink = h("a", { href: address("memories", { scope }) }, scopeName(scope));
  const statement = h("section.panel", h("p.statement.text", { dir: "auto" }, content));
  const merged = survivorId && mergedInto(standing);
  return {
    title: "Memory",
    content: [
      ui.heading("Memory", ui.meta(scopeLink, privacyBadge(memory), ui.stateBadge(memory.status)), actions(memory, standing)),
      h(
        "div.with-aside",
        h("div.stack", statement, merged, await support(memory), await links(memory)),
        details(memory),
      ),
    ],
  };
}

function mergedInto({ uid, content, status }) {
  return ui.panel(
    "Merged into",
    h("p.text", { dir: "auto" }, h("a", { href: address("memory", { id: uid }) }, content)),
    ui.meta(ui.stateBadge(status), "Pinning or deleting here changes that memory."),
  );
}

function actions(memory, standing) {
  const changes = isLive(memory)
    ? [
        ui.action("button", "Correct…", () => correct(memory)),
        memory.scope !== "org" && ui.action("button", "Promote…", () => promote(memory)),
      ]
    : waysBack(memory);
  const removal = may.delete(standing) && ui.action("button.caution", "Delete…", () => remove(standing, memory));
  return [pinButton(standing), may.change(memory.scope) && changes, removal];
}

function waysBack(memory) {
  if (memory.status !== "suggested") return ui.action("button", "Restore", () => restore(memory));
  return [
    ui.action("button", "Dismiss", () => changeMemory(memory.uid, { status: "stale" }).then(refresh)),
    ui.action("button.primary", "Accept", () => restore(memory)),
  ];
}

async function restore({ uid, corrected_into: correctionId }) {
  await changeMemory(uid, { status: "active" });
  if (correctionId) ui.toast("Restored. The correction is undone.");
  return refresh();
}

function details(memory) {
  const decayed = memory.decay > 0 ? `, from ${percent(memory.confidence)}` : "";
  return ui.panel(
    "Details",
    ui.facts(
      ["Kind", sentenceCase(memory.kind)],
      ["Confidence", percent(memory.effective_confidence) + decayed],
      ["Importance", `${memory.importance} of 10`],
      ["Author", memory.author],
      ["Source", memory.source],
      ["Stored", when(memory.created_at)],
      ["Revised", memory.revised_at !== memory.created_at && when(memory.revised_at)],
      [sentenceCase(memory.status), memory.status_reason],
    ),
    memory.entities.length && h("div.actions", memory.entities.map(ui.tag)),
    h("p.identifier", memory.uid),
  );
}

/** Each row needs a request of its own, so they come a few at a time. */
async function lookedUp(title, items, draw, otherwise) {
  const from = (start) => ({ start, next_cursor: start + LINKED_AT_ONCE < items.length && start + LINKED_AT_ONCE });
  const rows = ({ start }) =>
    items.slice(start, start + LINKED_AT_ONCE).map((item) =>
      h(
        "li",
        ui.later(ui.loading(), () => draw(item)),
      ),
    );
  const list = items.length ? await ui.pagedList(title, "ol.rows", from(0), rows, from) : h("p.quiet", otherwise);
  return ui.section(title, list);
}

function support({ sessions, evidence }) {
  const draw = async (id) => {
    const { session } = await tool("session_get", { session_uid: id });
    const cited = evidence.find((citation) => citation.session_uid === id);
    const href = cited ? evidenceAddress(cited) : address("session", { id });
    const about = ui.meta(when(session.first_timestamp), session.owner, cited && "Opens at the evidence");
    return [h("a.lead", { href }, session.title ?? id), about];
  };
  const citedFirst = [...new Set([...evidence.map((citation) => citation.session_uid), ...sessions])];
  return lookedUp("Supporting sessions", citedFirst, draw, "No session that you can see supports it.");
}

function links({ edges, linked_from: incoming }) {
  const related = [
    ...edges.map(({ type, target }) => [RELATIONS[type][0], target]),
    ...incoming.map(({ type, source }) => [RELATIONS[type][1], source]),
  ];
  const draw = async ([relation, id]) => {
    const other = await get(route(id));
    const link = h("a.lead.plain", { href: address("memory", { id }) }, other.content);
    return [ui.meta(h("strong", relation), ui.scopeTag(other.scope), ui.stateBadge(other.status)), link];
  };
  return lookedUp(
    "Links",
    related,
    draw,
    "Corrections, promotions and maintenance link memories. This one has no links yet.",
  );
}

function correct({ uid, scope, content }) {
  const act = (fields) => job("POST", "/v2/memories", { ...fields, scope, supersedes: uid });
  ask({
    title: "Correct this memory",
    content: [
      contentField(content),
      h("p.quiet", "The old wording is kept, as superseded. Neither it nor its promoted copies are recalled."),
    ],
    verb: "Save",
    act,
    done: (correction) => go(address("memory", { id: correction.uid })),
  });
}

function promote({ uid, scope, content }) {
  ask({
    title: "Promote this memory",
    content: [
      h("blockquote", content),
      ui.field("Copy it to", ui.scopeSelect(scope === "user" ? ["org"] : ["user", "org"])),
      h("p.quiet", "Approvers see the text, and it is copied once one of them agrees."),
    ],
    verb: "Propose",
    act: (fields) => job("POST", "/v2/promotions", { from_scope: scope, to_scope: fields.scope, items: [{ uid }] }),
    done: ({ state }) => go(address("promotions", { state })),
  });
}

async function remove({ uid, scope }, opened) {
  // Read afresh, since the pin may have changed on this page.
  const { content, pinned, deletion_restores: restoredIds } = await get(route(uid));
  const restored = await Promise.all(restoredIds.map((id) => get(route(id))));
  ask({
    title: pinned ? "Delete this pinned memory?" : "Delete this memory?",
    content: [
      opened.uid !== uid && h("p", "The memory that you opened was merged into this one, so both go."),
      h("blockquote", content),
      h("p", "Its promoted copies and the summaries made from it go too. This can't be undone."),
      restored.map((old) => [h("p", "What it corrected will be recalled again:"), h("blockquote", old.content)]),
    ],
    verb: "Delete",
    dangerous: true,
    act: () => job("DELETE", route(uid)),
    done: () => {
      ui.toast("Deleted.");
      go(address("memories", { scope }), { replace: true });
    },
  });
}
