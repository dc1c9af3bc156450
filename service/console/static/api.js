// The public API, as the signed-in person. The server decides what they may do; `may` only hides what would fail.

const WAIT = { Prefer: "wait=5" };
const POLL_MILLISECONDS = 500;
// A reviver makes parsing several times slower, so it is used only where it may be needed.
const MAY_BE_LARGE = /[:,[]-?\d{16}/;

/** Says `unauthenticated` when the token stops working, `waiting` while a job is slow, and `changed` after a job. */
export const events = new EventTarget();

/** The grant, from /v2/whoami. */
export let me = null;
let token = null;

export class Refusal extends Error {
  constructor({ class: reason, detail }) {
    super(detail);
    this.reason = reason;
  }
}

export async function signIn(candidate) {
  // Anything else can't be put in a header, and so is no token.
  if (!/^[!-~]+$/.test(candidate)) throw new Refusal({ class: "unauthenticated", detail: "Not a token." });
  me = await request("GET", "/v2/whoami", undefined, { Authorization: `Bearer ${candidate}` });
  token = candidate;
}

/** The token that a sign-in link's code stands for. */
export async function redeem(code) {
  const answer = await request("POST", "/v2/console/sign-in", undefined, {
    Authorization: `Bearer ${encodeURIComponent(code)}`,
  });
  return answer.token;
}

export function signOut() {
  me = token = null;
}

const has = (role) => me.roles.includes(role);
const mayTouch = (scope) => scope !== "org" || has("approve");

export const may = {
  read: () => has("read"),
  decide: () => has("approve"),
  change: (scope) => has("write") && mayTouch(scope),
  maintain: (scope) => has("admin") && mayTouch(scope),
  delete: ({ scope, author }) => may.change(scope) && (scope === "org" || author === me.principal || has("admin")),
  erase: ({ owner }) => has("write") && (owner === me.principal || has("admin")),
};

/** A tag for paths, which escapes each value: path`/v2/memories/${uid}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** `?a=1&b=2&b=3` from `{ a: 1, b: [2, 3], c: null }`. */
export function queryString(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return text && `?${text}`;
}

export const get = (route, parameters = {}) => request("GET", route + queryString(parameters));
export const post = (route, body) => request("POST", route, body);

export function tool(name, body) {
  return post(`/v2/sessions/tools/${name}`, { schema_version: "2.0", access_domain: me.corpus, ...body });
}

/** Run a job to its end, and return its result. */
export async function job(method, route, body) {
  let answer = await request(method, route, body, WAIT);
  if (!answer.finished_at) events.dispatchEvent(new Event("waiting"));
  while (!answer.finished_at) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    answer = await request("GET", path`/v2/jobs/${answer.job_id}`, undefined, WAIT);
  }
  if (answer.state === "failed") throw new Refusal(answer.error);
  events.dispatchEvent(new Event("changed"));
  return answer.result;
}

async function request(method, route, body, headers = {}) {
  let answer;
  try {
    const response = await fetch(route, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body, writeLargeIntegers),
      cache: "no-store",
    });
    const text = await response.text();
    answer = JSON.parse(text, MAY_BE_LARGE.test(text) ? readLargeIntegers : undefined);
  } catch {
    throw new Refusal({ class: "unreachable", detail: "Backstory isn't answering. Check that it is still running." });
  }
  if (answer.state !== "rejected") return answer;
  if (answer.error.class === "unauthenticated" && !headers.Authorization) {
    events.dispatchEvent(new Event("unauthenticated"));
  }
  throw new Refusal(answer.error);
}

// Sequences, and ids inside tool calls, can have more digits than a JavaScript number keeps.
function readLargeIntegers(_, value, { source } = {}) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

export function writeLargeIntegers(_, value) {
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : JSON.rawJSON(String(value));
}
