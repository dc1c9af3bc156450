// Reads a stretch of a session's records, which grows at either end.

import { tool } from "./api.js";

export const LAST_SEQUENCE = 2n ** 63n - 1n;
export const STRIDE = 60n;
// Sequences may have gaps of any size. The API counts a citation's margins in records, so they step over those.
const MARGIN = 20;

export class Stretch {
  /** In order, with none missing between. Their sequences are BigInts. */
  records = [];
  hasEarlier = false;
  hasLater = false;

  constructor(id, source) {
    this.session = { session_uid: id, source_generation: source };
  }

  async open(first, last) {
    const page = await this.#read(first, last, { before: MARGIN, after: MARGIN });
    Object.assign(this, page);
  }

  async readEarlier() {
    const edge = this.records[0].sequence;
    const { records, hasEarlier } = await this.#read(edge - STRIDE, edge, { before: MARGIN });
    this.records.unshift(...records.filter(({ sequence }) => sequence < this.records[0].sequence));
    this.hasEarlier = hasEarlier;
  }

  async readLater() {
    const edge = this.records.at(-1).sequence;
    const { records, hasLater } = await this.#read(edge, edge + STRIDE, { after: MARGIN });
    this.records.push(...records.filter(({ sequence }) => sequence > this.records.at(-1).sequence));
    this.hasLater = hasLater;
  }

  /** The records of a range and its margins. Beyond a margin that is full, there may be more. */
  async #read(first, last, margins) {
    const within = (sequence) => (sequence < 1n ? 1n : sequence > LAST_SEQUENCE ? LAST_SEQUENCE : sequence);
    const citation = { ...this.session, first_sequence: within(first), last_sequence: within(last) };
    const records = [];
    let cursor;
    do {
      const page = await tool("session_records", { citation, ...margins, limit: 200, cursor });
      records.push(...page.records.map((each) => ({ ...each, sequence: BigInt(each.sequence) })));
      cursor = page.next_cursor;
    } while (cursor);
    const fills = (isBeyond) => records.filter(({ sequence }) => isBeyond(sequence)).length >= MARGIN;
    return { records, hasEarlier: fills((each) => each < first), hasLater: fills((each) => each > last) };
  }
}

/** For each tool call its result, and for each result its call, where both are among the records. */
export function partnersIn(records) {
  const [partners, unanswered] = [new Map(), new Map()];
  for (const each of records) {
    const id = each.record.tool_use_id;
    if (each.kind === "tool_call") unanswered.set(id, each);
    if (each.kind === "tool_result" && unanswered.has(id)) {
      partners.set(each, unanswered.get(id)).set(unanswered.get(id), each);
      unanswered.delete(id);
    }
  }
  return partners;
}
