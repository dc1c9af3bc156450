// The parts that several pages share.

import { append, fill, h, icon } from "./dom.js";
import { scopeName, sentenceCase, shortened } from "./format.js";

const TOAST_MILLISECONDS = 6000;
const MISSING = ["not_found", "evidence_unavailable"];
const PASSING = ["unreachable", "dependency_unavailable", "internal"];
const TONES = {
  good: ["active", "applied"],
  warn: ["proposed", "stopped", "incomplete", "stale", "skipped", "left_alone"],
  info: ["new", "running", "previewed"],
};

export function heading(title, about, ...actions) {
  return h("header.heading", h("div", h("h1", title), about && h("div.about", about)), h("div.actions", actions));
}

export const panel = (title, ...content) => h("section.panel", h("h2", title), content);
export const meta = (...items) =>
  h(
    "div.meta",
    items.flat().map((item) => item && h("span", item)),
  );
export const tag = (text) => h("span.tag", { title: text }, shortened(text));
export const scopeTag = (scope) => tag(scopeName(scope));
export const command = (text) => h("code.command", text);
export const loading = () => h("p.loading", "Loading…");
export const notice = (...content) => h("div.notice", icon("alert"), h("div", content));

export const wordsOnly = ({ detail, reason }) =>
  notice(h("strong", "Matched by words alone. "), detail ?? sentenceCase(reason));

export function stateBadge(state) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(state));
  return h("span.badge", { "data-tone": tone }, sentenceCase(state));
}

/** A definition list from `[name, value]` pairs, leaving out those with no value. */
export const facts = (...pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

export const empty = (symbol, title, ...help) => h("div.empty", icon(symbol), h("h2", title), help);

export function failure(error, retry) {
  if (MISSING.includes(error.reason)) {
    return empty(
      "search",
      "Nothing here",
      h("p", "It was deleted, never existed, or lies outside your token's grant."),
    );
  }
  const again = PASSING.includes(error.reason) && h("button", { onclick: retry }, "Try again");
  return h("div", { role: "alert" }, empty("alert", "Can't show this", h("p", error.message), again));
}

/** Links from `[label, href, isCurrent]`. */
export function tabs(label, links) {
  const link = ([text, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "true" }, text);
  return h("nav.tabs", { "aria-label": label }, links.map(link));
}

export const field = (label, control) => h("label.field", h("span", label), control);

/** From `[value, label]` pairs. */
export function select(name, options, chosen) {
  return h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, shortened(label))),
  );
}

export const scopeSelect = (scopes, chosen) =>
  select(
    "scope",
    scopes.map((scope) => [scope, scopeName(scope)]),
    chosen,
  );

export function projectSelect(projects, chosen) {
  const names = new Set([...projects.map((project) => project.project_id), chosen].filter(Boolean));
  return select("project", [["", "All projects"], ...[...names].map((name) => [name, name])], chosen);
}

export function searchBox(label, value) {
  const about = { type: "search", name: "q", value, placeholder: label, "aria-label": label, autocomplete: "off" };
  return h("div.search-box", icon("search"), h("input", about));
}

/** A form that hands its fields to `submit`, and never leaves the page. */
export function form(selector, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  };
  return h(selector, { onsubmit }, content);
}

export function table(selector, headers, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headers.map((header) => h("th", { scope: "col" }, header)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((cell) => h("td", cell)),
      ),
    ),
  );
  return h("div.scroller", h(selector, head, body));
}

export function toast(message, tone = "plain") {
  const element = h("p.toast", { "data-tone": tone }, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** Run `work` unless the button is busy already. It is not disabled meanwhile, since that would drop the focus. */
export async function whileBusy(button, work, report = (message) => toast(message, "bad")) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    report(error.message);
  } finally {
    button.ariaBusy = null;
  }
}

export function action(selector, label, work, attributes = {}) {
  const button = h(selector, { type: "button", onclick: () => whileBusy(button, work), ...attributes }, label);
  return button;
}

/** A list that grows by a page at a time. `rows` draws a page; `next` fetches the one at a cursor. */
export function pagedList(selector, first, rows, next) {
  const list = h(selector, rows(first));
  let cursor = first.next_cursor;
  const more = action("button.more", "Show more", async () => {
    const [page, known] = [await next(cursor), list.children.length];
    append(list, rows(page));
    list.children[known]?.querySelector("a, button")?.focus();
    cursor = page.next_cursor;
    if (!cursor) more.remove();
  });
  return [list, cursor && more];
}

/** A part that the page doesn't wait for. */
export function later(placeholder, draw) {
  const holder = h("div.later", placeholder);
  const attempt = () =>
    draw().then(
      (content) => fill(holder, content),
      (error) => fill(holder, h("p.quiet", error.message, " ", action("button.small", "Try again", attempt))),
    );
  attempt();
  return holder;
}
