// Signs in, then hands each address to its page.

import * as api from "./api.js";
import { closeDialogs } from "./dialog.js";
import { fill, h } from "./dom.js";
import * as file from "./pages/file.js";
import * as maintenance from "./pages/maintenance.js";
import * as memories from "./pages/memories.js";
import * as memory from "./pages/memory.js";
import * as overview from "./pages/overview.js";
import * as project from "./pages/project.js";
import * as projects from "./pages/projects.js";
import * as promotions from "./pages/promotions.js";
import * as run from "./pages/run.js";
import * as search from "./pages/search.js";
import * as session from "./pages/session.js";
import * as sessions from "./pages/sessions.js";
import { signInPage, UNKNOWN_TOKEN } from "./pages/sign-in.js";
import { forgetPlaces } from "./place.js";
import { mount, show } from "./router.js";
import { countInbox, markSection, shell } from "./shell.js";
import { forgetToken, keepToken, keptToken, onTokenChangeInAnotherTab, takeOffer } from "./token.js";
import { failure, toast } from "./widgets.js";

const PAGES = {
  overview,
  search,
  projects,
  project,
  file,
  sessions,
  session,
  memories,
  memory,
  promotions,
  maintenance,
  run,
};

const app = document.getElementById("app");

async function followLink({ token, code }) {
  try {
    start(token ?? (await api.redeem(code)));
  } catch (error) {
    refuseLink(error.message);
  }
}

/** An old link doesn't cost the token that is kept: whoever is signed in stays so. */
async function refuseLink(reason) {
  if (!keptToken()) return leave(reason);
  await start();
  if (api.me) toast(`That link no longer works. You are still signed in as ${api.me.principal}.`);
}

async function start(token = keptToken()) {
  if (!token) return leave();
  try {
    await enter(token);
  } catch (error) {
    api.signOut();
    mount(null, PAGES);
    const retry = () => start(token);
    if (error.reason !== "unauthenticated") return fill(app, h("main.sign-in", failure(error, retry)));
    if (token === keptToken()) forgetToken();
    refuseLink(UNKNOWN_TOKEN);
  }
}

async function enter(token) {
  await api.signIn(token);
  keepToken(token);
  const main = h("main", { tabindex: -1 });
  fill(app, shell(main, signOut));
  mount(main, PAGES);
  navigate();
}

function navigate() {
  closeDialogs();
  markSection();
  show().then(countInbox);
}

function signOut(reason) {
  forgetToken();
  leave(reason);
}

function leave(reason) {
  api.signOut();
  closeDialogs();
  forgetPlaces();
  mount(null, PAGES);
  document.title = "Sign in · Backstory";
  fill(app, signInPage(enter, reason));
  app.querySelector("input").focus();
}

addEventListener("hashchange", () => {
  const offer = takeOffer();
  if (offer) followLink(offer);
  else if (api.me) navigate();
});
// Back from another site may bring the whole page out of the browser's cache, as it was.
addEventListener("pageshow", ({ persisted }) => persisted && start());
onTokenChangeInAnotherTab(() => start());
api.events.addEventListener("unauthenticated", () => api.me && signOut("Your token has been revoked."));
api.events.addEventListener("changed", countInbox);
api.events.addEventListener("waiting", () =>
  toast("Accepted, and waiting for a worker. It goes ahead even if you leave."),
);

const offer = takeOffer();
if (offer) followLink(offer);
else start();
