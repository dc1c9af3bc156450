// The public API, as the signed-in person. The server decides what they may do; `may` only hides what would fail.

const WAIT = { Prefer: "wait=5" };
const POLL_MILLISECONDS = 500;
const TIMEOUT_MILLISECONDS = 15_000;
const PASSING = ["unreachable", "dependency_unavailable", "internal"];
const MISSING = ["not_found", "evidence_unavailable"];
// A reviver makes parsing several times slower, so it is used only where it may be needed.
const MAY_BE_LARGE = /[:,[]-?\d{16}/;

/** Says `unauthenticated` when the token stops working, `waiting` while a job is slow, and `changed` after a job. */
export const events = new EventTarget();

/** The grant, from /v2/whoami. */
export let me = null;
let token = null;
// The latest job whose answer never came. Asking for the same again uses its key, and so finds it if it was accepted.
let unanswered = null;

export class Refusal extends Error {
  constructor({ class: reason, detail }, { mayHaveGoneAhead = false } = {}) {
    super(detail);
    this.reason = reason;
    this.mayHaveGoneAhead = mayHaveGoneAhead;
    this.isPassing = PASSING.includes(reason);
    this.isMissing = MISSING.includes(reason);
    this.isOutOfDate = this.isMissing || reason === "revision_conflict";
  }
}

export async function signIn(candidate) {
  // Anything else can't be put in a header, and so is no token.
  if (!/^[!-~]+$/.test(candidate)) throw new Refusal({ class: "unauthenticated", detail: "Not a token." });
  me = await request("GET", "/v2/whoami", undefined, { headers: { Authorization: `Bearer ${candidate}` } });
  token = candidate;
}

/** The token that a sign-in link's code stands for. */
export async function redeem(code) {
  const answer = await request("POST", "/v2/console/sign-in", undefined, {
    headers: { Authorization: `Bearer ${encodeURIComponent(code)}` },
  });
  return answer.token;
}

export function signOut() {
  me = token = unanswered = null;
}

const has = (role) => me.roles.includes(role);
const mayTouch = (scope) => scope !== "org" || has("approve");

export const may = {
  read: () => has("read"),
  decide: () => has("approve"),
  change: (scope) => has("write") && mayTouch(scope),
  maintain: (scope) => has("admin") && mayTouch(scope),
  delete: ({ scope, author }) => may.change(scope) && (scope === "org" || author === me.principal || has("admin")),
  share: ({ owner }) => has("write") && owner === me.principal,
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

export const get = (route, parameters = {}, options) =>
  request("GET", route + queryString(parameters), undefined, options);
export const post = (route, body) => request("POST", route, body);

export function tool(name, body) {
  return post(`/v2/sessions/tools/${name}`, { schema_version: "2.0", access_domain: me.corpus, ...body });
}

/** Run a job to its end, and return its result. */
export async function job(method, route, body) {
  let answer = await submit(method, route, body);
  if (!answer.finished_at) events.dispatchEvent(new Event("waiting"));
  while (!answer.finished_at) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    try {
      answer = await request("GET", path`/v2/jobs/${answer.job_id}`, undefined, { headers: WAIT });
    } catch (error) {
      // An accepted job outlasts an outage, so the wait for it does too.
      if (!error.isPassing) throw error;
    }
  }
  if (answer.state === "failed") throw new Refusal(answer.error);
  events.dispatchEvent(new Event("changed"));
  return answer.result;
}

async function submit(method, route, body) {
  const asked = JSON.stringify([method, route, body]);
  // Unlike randomUUID, this also works on a server without HTTPS.
  const key = unanswered?.asked === asked ? unanswered.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered = null;
  try {
    return await request(method, route, body, { headers: { ...WAIT, "Idempotency-Key": key } });
  } catch (error) {
    if (!error.isPassing) throw error;
    unanswered = { asked, key };
    const detail = `${error.message} This may have gone ahead. It is safe to try again, which will tell.`;
    throw new Refusal({ class: error.reason, detail }, { mayHaveGoneAhead: true });
  }
}

async function request(method, route, body, { headers = {}, timeout = TIMEOUT_MILLISECONDS } = {}) {
  let answer;
  try {
    const response = await fetch(route, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body, writeLargeIntegers),
      cache: "no-store",
      signal: AbortSignal.timeout(timeout),
    });
    const text = await response.text();
    answer = JSON.parse(text, MAY_BE_LARGE.test(text) ? readLargeIntegers : undefined);
  } catch (error) {
    const detail =
      error.name === "TimeoutError"
        ? `Backstory didn't answer within ${timeout / 1000} seconds.`
        : "Backstory isn't answering. Check that it is still running.";
    throw new Refusal({ class: "unreachable", detail });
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
