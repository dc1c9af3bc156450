// A refusal as a person reads it. The server words its reasons as sentences, but names a faulty field, a memory or a run
// as a program would.

import { h } from "./dom.js";

const FAULTY_FIELD = /^([a-z_][\w.[\]]*): (.*)$/s;
const PREDICATE = /^(Must|Can't|Is|Has) /;
const FIELDS = {
  content: "The memory",
  query: "The search",
  reason: "The reason",
  scope: "The scope",
  project_id: "The project's id",
  projects: "The project's id",
  session_uid: "The session's id",
  kinds: "The kind of passage",
  retire_below: "The confidence",
  by: "The period",
};
const MENTION = /\(((?:mem|run)_[0-9a-f]+)\)/;

export function sentence({ message }) {
  const [, field, fault] = FAULTY_FIELD.exec(message) ?? [];
  if (!field) return message.split(MENTION).map((part, index) => (index % 2 ? ["(", linkTo(part), ")"] : part));
  const name = field.split(/[.[]/)[0];
  const subject = FIELDS[name] ?? `The ${name.replaceAll("_", " ")}`;
  return PREDICATE.test(fault)
    ? `${subject} ${fault[0].toLowerCase()}${fault.slice(1)}`
    : `${subject} isn't valid. ${fault}`;
}

const linkTo = (id) => h("a", { href: `#/${id.startsWith("mem") ? "memory" : "run"}?id=${id}` }, "open it");
