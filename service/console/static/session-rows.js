// Sessions as every list shows them: by their digests.

import { tool } from "./api.js";
import { h } from "./dom.js";
import { count, when } from "./format.js";
import { inlineMarkdown } from "./markdown.js";
import { address } from "./router.js";
import { meta, pagedList, tag } from "./widgets.js";

const PAGE_SIZE = 30;

export const titleOf = (session) => session.title ?? session.session_uid;

export const sessionLink = (session, selector = "a") =>
  h(selector, { href: address("session", { id: session.session_uid }), dir: "auto" }, titleOf(session));

/** The sessions that `session_list` gives for `request`, as `{ total, rows }`. */
export async function sessionList(request, { selector = "ol.rows", ...options } = {}) {
  const read = (cursor) => tool("session_list", { ...request, limit: PAGE_SIZE, cursor });
  const first = await read();
  const rows = (page) => page.sessions.map((session) => sessionRow(session, options));
  return { total: first.total, rows: first.total && (await pagedList("sessions", selector, first, rows, read)) };
}

function sessionRow(session, options) {
  const { outcome, files_changed: files, commits, subagents } = session;
  const work = [
    files.length && `${count(files.length, "file")} changed`,
    commits.length && count(commits.length, "commit"),
    subagents.length && count(subagents.length, "subagent"),
  ];
  return h(
    "li",
    sessionLink(session, "a.lead"),
    outcome && h("p.outcome", { dir: "auto" }, inlineMarkdown(outcome)),
    sessionMeta(session, { ...options, more: work }),
  );
}

export function sessionMeta(session, { withProjects = true, more = [] } = {}) {
  const { project_ids: projects, first_timestamp: started, branch } = session;
  return meta(
    withProjects ? projects.map(tag) : [],
    withProjects && !projects.length && "No project",
    when(started) ?? "Undated",
    session.owner,
    branch && h("code", branch),
    more,
    session.parent_session_uid && "Subagent",
    session.automated && "Run by a script",
    session.visibility === "private" && h("span.badge", "Private"),
  );
}
