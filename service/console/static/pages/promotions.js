import { get, job, may, path } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { scopeName, when } from "../format.js";
import { address, refresh } from "../router.js";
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
  const content = [
    heading("Promotions", about),
    tabs(
      "State",
      Object.entries(STATES).map(([name, label]) => [label, address("promotions", { state: name }), name === state]),
    ),
    first.promotions.length
      ? pagedList("ol.stack", first, (page) => page.promotions.map(card), read)
      : empty("promotions", state === "proposed" ? "Nothing is waiting" : `No ${state} promotions`, help),
  ];
  return { title: "Promotions", content };
}

function card(promotion) {
  const { state, proposer, items, reason } = promotion;
  // A personal scope is the proposer's, whoever is looking.
  const place = (scope) => tag(scope === "user" ? `Personal: ${proposer}` : scopeName(scope));
  const step = (verb, by, at) => at && [`${verb}${by ? ` by ${by}` : ""}, `, when(at)];
  const history = [
    step("Proposed", proposer, promotion.proposed_at),
    step(state === "declined" ? "Declined" : "Approved", promotion.decided_by, promotion.decided_at),
    step("Revoked", promotion.revoked_by, promotion.revoked_at),
  ];
  return h(
    "li.panel.promotion",
    h("div.spread", h("h2.route", place(promotion.from_scope), "to", place(promotion.to_scope)), stateBadge(state)),
    items.map((item) => [
      h("blockquote", { dir: "auto" }, item.content, item.outdated && [" ", stateBadge(item.status)]),
      item.corrects && h("p.quiet", { dir: "auto" }, `In place of: ${item.corrects}`),
    ]),
    reason && (state === "proposed" ? h("p.quiet", reason) : h("p.text", h("strong", "Reason: "), reason)),
    h("div.spread", meta(history), may.decide() && h("div.actions", decisions(promotion))),
  );
}

function decisions({ promotion_id: id, state }) {
  const decide = (decision, reason) =>
    job("POST", path`/v2/promotions/${id}/${decision}`, { reason: reason?.trim() || null });
  const finish = (message) => {
    toast(message);
    return refresh();
  };
  const withReason = (verb, consequence, outcome) =>
    action("button.caution", `${verb}…`, () =>
      ask({
        title: `${verb} this promotion?`,
        content: [h("p", consequence), field("Reason (optional)", h("input", { name: "reason", autocomplete: "off" }))],
        verb,
        dangerous: true,
        act: ({ reason }) => decide(verb.toLowerCase(), reason),
        done: () => finish(outcome),
      }),
    );
  if (state === "applied")
    return withReason("Revoke", "The copies and their corrections are deleted. The originals stay.", "Revoked.");
  if (state !== "proposed") return null;
  return [
    withReason("Decline", "Nothing is copied, and the proposal is closed for good.", "Declined."),
    action("button.primary", "Approve", () => decide("approve").then(() => finish("Approved, and copied."))),
  ];
}
