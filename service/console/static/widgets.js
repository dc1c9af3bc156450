// The parts that several pages share.

import { queryString } from "./api.js";
import { append, fill, h, icon } from "./dom.js";
import { scopeName, sentenceCase } from "./format.js";
import { notes } from "./place.js";
import { sentence } from "./sentences.js";

const TOAST_MILLISECONDS = 6000;
const RETRY_MILLISECONDS = 3000;
const TONES = {
  good: ["active", "applied"],
  warn: ["proposed", "suggested", "stopped", "incomplete", "stale", "skipped", "left_alone"],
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
export const section = (title, ...content) => h("section.stack.tight", h("h2.overline", title), content);
// Projects are named by paths and addresses that may differ anywhere, so a name wraps and is never cut.
export const tag = (text) => h("span.tag", text);
export const projectLink = (id) => h("a", { href: `#/project${queryString({ id })}` }, id);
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

/** If the fault may pass, it calls `retry` by itself for as long as it is shown. */
export function failure(error, retry) {
  if (error.isMissing) {
    return empty(
      "search",
      "Nothing here",
      h("p", "It was deleted, never existed, or lies outside your token's grant."),
    );
  }
  const again = error.isPassing && [h("p", "This page keeps trying."), h("button", { onclick: retry }, "Try again")];
  const element = h("div", { role: "alert" }, empty("alert", "Can't show this", h("p", sentence(error)), again));
  if (again) setTimeout(() => element.isConnected && retry(), RETRY_MILLISECONDS);
  return element;
}

/** For a request that the page's own fields can put right, so that they stay. An outage fails the whole page. */
export function refusalNotice(error) {
  if (error.isPassing) throw error;
  return notice(sentence(error));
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
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

export const scopeSelect = (scopes, chosen) =>
  select(
    "scope",
    scopes.map((scope) => [scope, scopeName(scope)]),
    chosen,
  );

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

export function toast(message, tone = "plain", { stays = false } = {}) {
  const dismiss = stays && h("button.small", { onclick: () => element.remove() }, "Dismiss");
  const element = h("p.toast", { "data-tone": tone }, message, dismiss);
  document.getElementById("toasts").append(element);
  if (!stays) setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** Run `work` unless the button is busy already. It is not disabled meanwhile, since that would drop the focus. */
export async function whileBusy(button, work, report = (error) => toast(sentence(error), "bad")) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    report(error);
  } finally {
    button.ariaBusy = null;
  }
}

export function action(selector, label, work, attributes = {}) {
  const button = h(selector, { type: "button", onclick: () => whileBusy(button, work), ...attributes }, label);
  return button;
}

/**
 * A list that grows by a page at a time, and is as long again when the person returns to it. `name` tells it from the
 * page's other lists. `rows` draws a page; `next` fetches the one at a cursor.
 */
export async function pagedList(name, selector, first, rows, next) {
  const [list, place] = [h(selector, rows(first)), notes];
  let [cursor, pages] = [first.next_cursor, 1];
  async function grow() {
    const page = await next(cursor);
    append(list, rows(page));
    [cursor, pages] = [page.next_cursor, pages + 1];
  }
  while (cursor && pages < place[name]) await grow();
  const more = action("button.more", "Show more", async () => {
    const known = list.children.length;
    await grow();
    place[name] = pages;
    list.children[known]?.querySelector("a, button")?.focus();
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
      (error) => fill(holder, h("p.quiet", sentence(error), " ", action("button.small", "Try again", attempt))),
    );
  attempt();
  return holder;
}
