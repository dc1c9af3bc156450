// Where the bearer token comes from and is kept. Local storage lets a link opened in a new tab stay signed in.

const KEY = "backstory.token";

let offered = null;

function takeFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null || location.hash.startsWith("#/")) return;
  offered = token;
  history.replaceState(null, "", location.pathname);
}

takeFromAddress();
addEventListener("hashchange", takeFromAddress);

/** The token of the sign-in link that was just opened, once. */
export function takeOfferedToken() {
  const token = offered;
  offered = null;
  return token;
}

export const keptToken = () => localStorage.getItem(KEY);
export const keepToken = (token) => localStorage.setItem(KEY, token);
export const forgetToken = () => localStorage.removeItem(KEY);

export function onTokenChangeInAnotherTab(listener) {
  addEventListener("storage", (event) => event.key === KEY && listener());
}
