import { job, may, me, path, tool } from "../api.js";
import { coverage } from "../charts.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { asText } from "../entries.js";
import { count, number, sentenceCase, wrapping } from "../format.js";
import { Highlighter } from "../highlight.js";
import { LAST_SEQUENCE } from "../records.js";
import { reveal } from "../reveal.js";
import { address, go, refresh } from "../router.js";
import { sessionLink, sessionMeta, titleOf } from "../session-rows.js";
import { transcript } from "../transcript.js";
import * as ui from "../widgets.js";

const SHOWN_AT_FIRST = 8;
const MOST_SUBAGENTS = 50;
const SHA_CHARS = 7;

const route = ({ session_uid: id }) => path`/v2/sessions/${id}`;

export async function render(parameters) {
  const [id, at] = [parameters.get("id") ?? "", parameters.get("at") ?? ""];
  const hit = {
    sequence: /^\d+$/.test(at) ? BigInt(at) : null,
    highlighter: new Highlighter(parameters.getAll("mark")),
  };
  const start = hit.sequence ?? (at === "end" ? LAST_SEQUENCE : null);
  const described = tool("session_get", { session_uid: id });
  const source = parameters.get("source") ?? (await described).session.sources.at(-1)?.source_generation;
  const [about, subagents, records] = await Promise.all([
    described,
    described.then(({ session }) => subagentsOf(session)),
    source && transcript(id, source, start, hit),
  ]);
  const { session } = about;
  const body = h("div.stack.tight", records ? [toolbar(session, source), records] : noTranscript());
  const summary = sessionMeta(session, { more: [count(session.events, "event"), session.harness] });
  const aside = [audience(session), work(session, subagents), workingMemory(about), details(about, source)];
  return {
    title: titleOf(session),
    content: [
      ui.heading(
        titleOf(session),
        summary,
        may.erase(session) && ui.action("button.caution", "Erase…", () => erase(id)),
      ),
      h("div.with-aside", body, h("aside.stack.sticky", aside)),
    ],
    shown: () =>
      at === "end" ? body.scrollIntoView({ block: "end" }) : reveal(body.querySelector(".hit"), parameters.get("near")),
  };
}

/** In the order that they started. Of very many, only the latest have their titles. */
async function subagentsOf({ session_uid: id, owner, subagents: ids }) {
  if (!ids.length) return [];
  const { sessions } = await tool("session_list", { parent_session_uid: id, owner, limit: MOST_SUBAGENTS });
  return ids.map((each) => sessions.find((session) => session.session_uid === each) ?? { session_uid: each });
}

function toolbar(session, source) {
  const id = session.session_uid;
  return h(
    "div.toolbar",
    ui.form("form", ({ q }) => go(address("search", { q, session: id })), ui.searchBox("Search in this session")),
    h("a.button", { href: address("session", { id, source }) }, "Start"),
    h("a.button", { href: address("session", { id, source, at: "end" }) }, "End"),
  );
}

const noTranscript = () =>
  ui.empty("sessions", "No transcript", h("p", "This session has left memories, but sent no events."));

/** A list whose tail is folded. */
function shortList(items) {
  const list = (some) =>
    h(
      "ul.plain",
      some.map((item) => h("li", item)),
    );
  const rest = items.slice(SHOWN_AT_FIRST);
  // A fold takes a line itself, so it would save nothing by hiding one item.
  if (rest.length <= 1) return list(items);
  const folded = h("details", h("summary.quiet", `${number(rest.length)} more`), list(rest));
  return [list(items.slice(0, SHOWN_AT_FIRST)), folded];
}

function audience(session) {
  const { owner, visibility, project_ids: projects } = session;
  const [isMine, isShared] = [owner === me.principal, visibility === "project" && projects.length > 0];
  const names = projects.map((project, index) => [index > 0 && " and ", ui.projectLink(project)]);
  const change = isShared
    ? may.erase(session) && ui.action("button.small", "Unshare", () => unshare(session))
    : may.share(session) && projects.length && ui.action("button.small", "Share…", () => share(session));
  const alone = projects.length
    ? ["Only you, though it belongs to ", names, "."]
    : "Only you, since it has no project.";
  const readers = ["Everyone who can read ", names, isMine ? "." : `. It is ${owner}'s.`];
  return h(
    "section.panel",
    h("div.spread", h("h2", "Who can see it"), change),
    h("p.quiet", isShared ? readers : alone),
  );
}

function share(session) {
  const readers = `Everyone who can read ${session.project_ids.join(" and ")}`;
  ask({
    title: "Share this session?",
    content: [
      h("blockquote", titleOf(session)),
      h("p", `${readers} will see its transcript, its subagents and what was learned from it.`),
    ],
    verb: "Share",
    act: () => job("PATCH", route(session), { visibility: "project" }),
    done: refresh,
  });
}

async function unshare(session) {
  const act = () => job("PATCH", route(session), { visibility: "private" });
  if (session.owner === me.principal) return act().then(refresh);
  ask({
    title: "Unshare this session?",
    content: h("p", `Only ${session.owner} will see it, and only they can share it again.`),
    verb: "Unshare",
    dangerous: true,
    act,
    done: () => go(address("sessions"), { replace: true }),
  });
}

function work({ files_changed: files, commits, pull_requests: requests, project_ids: projects }, subagents) {
  const project = projects.length === 1 ? projects[0] : null;
  const fileLink = (file) => h("a.mono", { href: address("file", { path: file, project }) }, wrapping(file));
  const commit = ({ sha, subject }) => [sha && [h("code", sha.slice(0, SHA_CHARS)), " "], subject];
  const lists = [
    ["Files changed", files.map(fileLink)],
    ["Commits", commits.map(commit)],
    ["Pull requests", requests],
    ["Subagents", subagents.map((subagent) => sessionLink(subagent))],
  ];
  return lists.map(([title, items]) => items.length && ui.panel(title, shortList(items)));
}

function workingMemory({ working_memory: state }) {
  const bullet = (item) => h("li", asText(item));
  const value = (item) => (Array.isArray(item) ? h("ul", item.map(bullet)) : h("p.text", asText(item)));
  const pairs = Object.entries(state ?? {}).map(([name, item]) => [sentenceCase(name), value(item)]);
  return pairs.length && h("details.panel", h("summary", "Working memory"), h("div.stacked", ui.facts(...pairs)));
}

function details({ session, coverage: sources }, source) {
  const { session_uid: id, parent_session_uid: parent } = session;
  const stored = sources.find((each) => each.source_generation === source);
  const versions = sources.map(({ source_generation: each }, index) => [
    `Version ${index + 1}`,
    address("session", { id, source: each }),
    each === source,
  ]);
  return ui.panel(
    "Details",
    sources.length > 1 && [h("p.quiet", "The transcript was rewritten."), ui.tabs("Versions", versions)],
    stored &&
      ui.facts(
        ["Indexed", coverage(stored.chunked, stored.events)],
        ["Embedded", coverage(stored.embedded, stored.passages)],
        ["Archived", stored.archived ? coverage(stored.archived, stored.events) : "Not yet"],
        ["Secrets redacted", stored.redactions && number(stored.redactions)],
        ["Quarantined", stored.quarantined && count(stored.quarantined, "record")],
      ),
    parent && h("p.quiet", "A subagent of ", h("a", { href: address("session", { id: parent }) }, "this session")),
    h("p.identifier", id),
  );
}

async function erase(id) {
  // Read afresh, since a session that is still running may have gained subagents.
  const { session } = await tool("session_get", { session_uid: id });
  const subagents = await subagentsOf(session);
  const theirs = subagents.some((each) => each.subagents?.length) ? ", with their own subagents" : "";
  const family = [
    h("p", `Its ${count(subagents.length, "subagent")} will go too${theirs}:`),
    shortList(subagents.map(titleOf)),
  ];
  ask({
    title: "Erase this session?",
    content: [
      h("blockquote", titleOf(session)),
      h("p", "Its transcript and the memories that rest on it alone go for good, and it can't be imported again."),
      subagents.length && family,
    ],
    verb: "Erase",
    dangerous: true,
    act: () => job("DELETE", route(session)),
    done: showReceipt,
  });
}

function showReceipt({ events = 0, memories = 0, subagents = 0, forks = [] }) {
  const also = subagents ? ` and ${count(subagents, "subagent")}` : "";
  ui.toast(`Erased the session${also}: ${count(events, "event")} and ${count(memories, "memory", "memories")}.`);
  const link = (id, index) => [index > 0 && ", ", h("a", { href: address("session", { id }) }, `fork ${index + 1}`)];
  if (forks.length) ui.toast(["Some of its text is still in ", forks.map(link), "."], "bad", { stays: true });
  go(address("sessions"), { replace: true });
}
