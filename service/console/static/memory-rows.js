// Memories as every list shows them, with what can be done to one without opening it.

import { get, job, may, path } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { count, percent, sentenceCase, when } from "./format.js";
import { Highlighter } from "./highlight.js";
import { inlineMarkdown } from "./markdown.js";
import { address } from "./router.js";
import * as ui from "./widgets.js";

const EVIDENCE_IN_A_ROW = 3;

export const isLive = ({ status }) => status === "new" || status === "active";
export const changeMemory = (uid, changes) => job("PATCH", path`/v2/memories/${uid}`, changes);

export const privacyBadge = (memory) => memory.private && h("span.badge", "Private");

export const evidenceAddress = ({ session_uid: id, source_generation: source, first_sequence: at }) =>
  address("session", { id, source, at });

/** The memories that `/v2/memories` gives for `query`, or null if there are none. */
export async function memoryList(name, query, options) {
  const read = (cursor) => get("/v2/memories", { ...query, cursor });
  const first = await read();
  const rows = (page) => page.memories.map((memory) => memoryRow(memory, options));
  return first.memories.length ? ui.pagedList(name, "ol.rows", first, rows, read) : null;
}

export function memoryRow(memory, { highlighter = new Highlighter(), brief = false, withScope = true } = {}) {
  const { uid, content, scope, status, level, kind, sessions } = memory;
  const about = [
    status !== "active" && status !== "suggested" && ui.stateBadge(status),
    memory.origin === "learned" ? "Learned" : `${percent(memory.effective_confidence)} confident`,
    sessions.length && count(sessions.length, "session"),
    when(memory.created_at),
    evidence(memory),
  ];
  return h(
    "li.memory",
    h("a.lead", { href: address("memory", { id: uid }), dir: "auto" }, highlighter.excerpt(content, inlineMarkdown)),
    ui.meta(
      withScope && ui.scopeTag(scope),
      privacyBadge(memory),
      kind !== "fact" && h("strong", sentenceCase(kind)),
      level && "Summary",
      brief ? [] : about,
    ),
    !brief && status === "suggested" && may.change(scope) && verdicts(memory),
    // A pin on a merged memory would go to the one that it was merged into, which this row does not show.
    !brief && isLive(memory) && pinButton(memory),
  );
}

function evidence({ evidence: citations }) {
  const link = (citation, index) =>
    h("a", { href: evidenceAddress(citation), "aria-label": `Evidence ${index + 1}` }, String(index + 1));
  return citations.length && h("span.evidence", "Evidence", citations.slice(0, EVIDENCE_IN_A_ROW).map(link));
}

/** The row stays where it is, so that the next one doesn't move under the pointer, and a slip can be put right. */
function verdicts({ uid }) {
  const outcome = h("span.quiet", { role: "status" });
  const verdict = (label, key, status, said) => {
    const decide = async () => {
      // At once, or a quick second key would decide this row again.
      button.closest("li:focus-within")?.nextElementSibling?.querySelector(".lead").focus();
      await changeMemory(uid, { status });
      fill(outcome, said);
      for (const each of buttons) each.ariaPressed = each === button;
    };
    const about = { "aria-keyshortcuts": key, "aria-label": label };
    const button = ui.action("button.small", [label, h("kbd", key)], decide, about);
    return button;
  };
  const buttons = [
    verdict("Accept", "a", "active", "Accepted. Agents get it from now on."),
    verdict("Dismiss", "d", "stale", "Dismissed. It won't be suggested again."),
  ];
  return h("div.actions.verdicts", buttons, outcome);
}

/** A toggle or, for someone who can't change the memory, a sign that it is pinned. */
export function pinButton({ uid, scope, pinned }) {
  if (!may.change(scope))
    return pinned && h("span.pin", { title: "Pinned", role: "img", "aria-label": "Pinned" }, icon("pin"));
  const toggle = async () => {
    ({ pinned } = await changeMemory(uid, { pinned: !pinned }));
    button.ariaPressed = pinned;
    ui.toast(pinned ? "Pinned. Maintenance will leave it alone." : "Unpinned.");
  };
  const about = { "aria-label": "Pin", title: "Pin", "aria-pressed": String(pinned) };
  const button = ui.action("button.pin", icon("pin"), toggle, about);
  return button;
}
