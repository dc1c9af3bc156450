// What surrounds every page: the navigation, the account, the theme and the keyboard's shortcuts.

import { get, may, me } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { sentenceCase } from "./format.js";
import { address, go, whereAmI } from "./router.js";

// Each section, and the pages that belong to it.
const SECTIONS = {
  overview: ["overview"],
  search: ["search"],
  projects: ["projects", "project", "file"],
  sessions: ["sessions", "session"],
  memories: ["memories", "memory"],
  promotions: ["promotions"],
  maintenance: ["maintenance", "run"],
};
const THEMES = ["auto", "light", "dark"];
const THEME_KEY = "backstory.theme";
const MOST_COUNTED = 9;

const root = document.documentElement;
root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "auto";

export const brand = () => [h("img", { src: "/console/icon.svg", alt: "", width: 26, height: 26 }), "Backstory"];

export function shell(main, signOut) {
  const link = (name) =>
    h(
      "a",
      { href: address(name), "data-section": name },
      icon(name),
      h("span.name", sentenceCase(name)),
      h("span.count"),
    );
  const account = h(
    "div.account",
    h("div.who", h("strong", me.principal), h("span", `${me.corpus} · ${me.roles.join(", ")}`)),
    h("div.actions", themeButton(), h("button.small", { onclick: () => signOut() }, "Sign out")),
  );
  const sidebar = h(
    "header.sidebar",
    h("a.brand", { href: address("overview") }, brand()),
    h("nav.sections", { "aria-label": "Sections" }, may.read() && Object.keys(SECTIONS).map(link)),
    account,
  );
  return h("div.shell", h("button.skip", { onclick: () => main.focus() }, "Skip to the content"), sidebar, main);
}

export function markSection() {
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = SECTIONS[link.dataset.section].includes(whereAmI().page) ? "page" : null;
  }
}

export async function countInbox() {
  const badge = document.querySelector("[data-section=promotions] .count");
  if (!badge || !may.decide()) return;
  // The page says so itself if the server is down.
  const inbox = await get("/v2/promotions", { state: "proposed", limit: MOST_COUNTED }).catch(() => null);
  fill(badge, inbox?.promotions.length && `${inbox.promotions.length}${inbox.next_cursor ? "+" : ""}`);
}

function themeButton() {
  const label = () => `Theme: ${root.dataset.theme}`;
  const onclick = () => {
    root.dataset.theme = THEMES[(THEMES.indexOf(root.dataset.theme) + 1) % THEMES.length];
    localStorage.setItem(THEME_KEY, root.dataset.theme);
    fill(button, label());
  };
  const button = h("button.small", { onclick }, label());
  return button;
}

function focusSearch() {
  const box = document.querySelector("input[type=search]");
  if (!box) return go(address("search"));
  box.focus();
  box.select();
}

function moveThroughRows(step) {
  const rows = [...document.querySelectorAll("main .lead")];
  const index = rows.findIndex((row) => row.closest("li").contains(document.activeElement));
  rows[index < 0 ? 0 : index + step]?.focus();
}

/** A key that is held down would go on to decide the following rows unread. */
function pressInRow({ key, repeat }) {
  if (!repeat) document.activeElement.closest("li")?.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
}

const SHORTCUTS = {
  "/": focusSearch,
  j: () => moveThroughRows(1),
  k: () => moveThroughRows(-1),
  a: pressInRow,
  d: pressInRow,
};

addEventListener("keydown", (event) => {
  const isTaken =
    event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog");
  if (!me || isTaken || !Object.hasOwn(SHORTCUTS, event.key)) return;
  event.preventDefault();
  SHORTCUTS[event.key](event);
});

// The first click of a double click may change the page. The second must not press what has come under the pointer.
let firstClicked = null;
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("a, button");
    if (event.detail <= 1) firstClicked = control;
    if (!control || control === firstClicked) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);
