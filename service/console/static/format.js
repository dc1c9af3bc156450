// Numbers, times and names, as people read them.

import { h } from "./dom.js";

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const PROJECT = "project:";

export const number = (value) => value.toLocaleString();
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const sentenceCase = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const percent = (share) => `${Math.round(share * 100)}%`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 90 * 60 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const when = (moment) => (moment ? h("time", { datetime: moment }, MOMENT.format(new Date(moment))) : null);

/** A path that wraps after its slashes rather than within a name. */
export const wrapping = (path) => path.split(/(?<=\/)/).map((part) => [part, h("wbr")]);

export function timeZone() {
  const name = MOMENT.resolvedOptions().timeZone;
  return name === "Etc/Unknown" ? null : name;
}

export const projectOf = (scope) => (scope?.startsWith(PROJECT) ? scope.slice(PROJECT.length) : null);
export const projectScope = (project) => PROJECT + project;
export const scopeName = (scope) => projectOf(scope) ?? { user: "Personal", org: "Organisation" }[scope] ?? scope;
