import { get, job, may, me, path } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, number, percent, scopeName, when } from "../format.js";
import { address } from "../router.js";
import { sessionLink } from "../session-rows.js";
import { action, empty, field, heading, meta, pagedList, stateBadge, tabs, tag, toast } from "../widgets.js";

const STATES = { proposed: "Inbox", applied: "Applied", declined: "Declined", revoked: "Revoked" };
const PAGE_SIZE = 20;

export async function render(parameters) {
  const state = parameters.get("state") || "proposed";
  const read = (cursor) => get("/v2/promotions", { state, limit: PAGE_SIZE, cursor });
  const first = await read();
  const about = may.decide()
    ? "Proposals to share a memory more widely. Nothing is copied until it is approved."
    : "Your proposals to share a memory more widely. Someone with the approve role decides them.";
  const help = h(
    "p",
    "To share what a project has learned, open a ",
    h("a", { href: address("memories") }, "memory"),
    " and choose Promote.",
  );
  const cards = (page) => page.promotions.map((promotion) => card(promotion));
  const content = [
    heading("Promotions", about),
    tabs(
      "State",
      Object.entries(STATES).map(([name, label]) => [label, address("promotions", { state: name }), name === state]),
    ),
    first.promotions.length
      ? await pagedList("promotions", "ol.stack", first, cards, read)
      : empty("promotions", state === "proposed" ? "Nothing is waiting" : `No ${state} promotions`, help),
  ];
  return { title: "Promotions", content };
}

function card(promotion, { isSettled = false } = {}) {
  const { state, proposer, items } = promotion;
  // A personal scope is the proposer's, whoever is looking.
  const place = (scope) => tag(scope === "user" ? `Personal: ${proposer}` : scopeName(scope));
  // A card that has been decided keeps its place and its height, so that no other moves under the pointer.
  const redraw = (latest) => {
    const next = card(latest, { isSettled: latest.state !== state });
    next.style.minHeight = `${element.getBoundingClientRect().height}px`;
    element.replaceWith(next);
    next.focus({ preventScroll: true });
  };
  const element = h(
    "li.panel.promotion",
    { tabindex: -1 },
    h("div.spread", h("h2.route", place(promotion.from_scope), "to", place(promotion.to_scope)), stateBadge(state)),
    items.map((item) => proposed(item, state)),
    h("div.spread", history(promotion), may.decide() && !isSettled && h("div.actions", decisions(promotion, redraw))),
  );
  return element;
}

function proposed(item, state) {
  const { sessions, session_count: total } = item;
  const memoryLink = (id, text) => h("a", { href: address("memory", { id }) }, text);
  const support = sessions.map((session) => h("li", sessionLink(session), h("span.quiet", ` by ${session.owner}`)));
  if (total > sessions.length) support.push(h("li.quiet", `and ${number(total - sessions.length)} more`));
  return [
    h("blockquote", { dir: "auto" }, item.content, item.outdated && [" ", stateBadge(item.status)]),
    item.corrects && h("p.quiet", { dir: "auto" }, `In place of: ${item.corrects}`),
    meta(
      `${percent(item.confidence)} confident`,
      total ? `Supported by ${count(total, "session")}` : "No session that you can see supports it",
      item.readable && memoryLink(item.uid, "Open the memory"),
      state === "applied" && !item.copied && h("strong", "Its copy was deleted"),
    ),
    support.length && h("ul.support", support),
  ];
}

function history(promotion) {
  const { state, reason } = promotion;
  const step = (verb, by, at, why) =>
    at &&
    h("li", h("span.quiet", `${verb}${by ? ` by ${by}` : ""}, `, when(at)), why && h("p.text", { dir: "auto" }, why));
  const [decision, decisionsReason] = {
    proposed: [],
    applied: ["Approved", reason],
    declined: [promotion.decided_by ? "Declined" : "Closed", reason],
    revoked: ["Approved", promotion.approval_reason],
  }[state];
  return h(
    "ol.history",
    step("Proposed", promotion.proposer, promotion.proposed_at, state === "proposed" && reason),
    step(decision, promotion.decided_by, promotion.decided_at, decisionsReason),
    step("Revoked", promotion.revoked_by, promotion.revoked_at, reason),
  );
}

function decisions({ promotion_id: id, state }, redraw) {
  async function decide(decision, reason) {
    try {
      return await job("POST", path`/v2/promotions/${id}/${decision}`, { reason: reason?.trim() || null });
    } catch (error) {
      if (error.isOutOfDate) redraw(await get(path`/v2/promotions/${id}`));
      throw error;
    }
  }
  const finish = (outcome) => (latest) => {
    const by = latest.revoked_by ?? latest.decided_by;
    toast(by === me.principal ? outcome : `${by ?? "Backstory"} had already decided it.`);
    redraw(latest);
  };
  const withReason = (verb, consequence, outcome) =>
    action("button.caution", `${verb}…`, () =>
      ask({
        title: `${verb} this promotion?`,
        content: [h("p", consequence), field("Reason (optional)", h("input", { name: "reason", autocomplete: "off" }))],
        verb,
        dangerous: true,
        act: ({ reason }) => decide(verb.toLowerCase(), reason),
        done: finish(outcome),
      }),
    );
  if (state === "applied")
    return withReason("Revoke", "The copies and their corrections are deleted. The originals stay.", "Revoked.");
  if (state !== "proposed") return null;
  return [
    withReason("Decline", "Nothing is copied, and the proposal is closed for good.", "Declined."),
    action("button.primary", "Approve", () => decide("approve").then(finish("Approved, and copied."))),
  ];
}
