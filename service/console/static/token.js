// Where the bearer token comes from and is kept. Local storage lets a link opened in a new tab stay signed in.

const KEY = "backstory.token";

let offered = null;

function takeFromAddress() {
  const { token, code } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!(token || code) || location.hash.startsWith("#/")) return;
  offered = { token, code };
  history.replaceState(null, "", location.pathname);
}

takeFromAddress();
addEventListener("hashchange", takeFromAddress);

/** The `token`, or the one-time `code`, of the sign-in link that was just opened. It is given out once. */
export function takeOffer() {
  const offer = offered;
  offered = null;
  return offer;
}

export const keptToken = () => localStorage.getItem(KEY);
export const keepToken = (token) => localStorage.setItem(KEY, token);
export const forgetToken = () => localStorage.removeItem(KEY);

export function onTokenChangeInAnotherTab(listener) {
  addEventListener("storage", (event) => event.key === KEY && listener());
}
