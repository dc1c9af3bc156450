// A session's transcript, which opens anywhere and grows both ways. It reads past its edges where a tool call and its
// result lie on different sides, so that the two are always drawn together.

import { h } from "./dom.js";
import { entry } from "./entries.js";
import { notes } from "./place.js";
import { partnersIn, Stretch, STRIDE } from "./records.js";
import { action } from "./widgets.js";

/** It opens around the sequence `start`, or else at the beginning. `hit` is as `entry` takes it. */
export async function transcript(id, source, start, hit) {
  const [stretch, place] = [new Stretch(id, source), notes];
  const shownBefore = place.shown?.map(BigInt);
  await stretch.open(...(shownBefore ?? (start ? [start, start] : [1n, STRIDE])));
  const { records } = stretch;
  const [list, end] = [h("div.transcript"), h("p.the-end", "End of the session")];
  if (!records.length) return end;
  let [first, last] = shownBefore ?? [records[0].sequence, records.at(-1).sequence];
  let drawn = new Map();

  const shown = () => records.filter(({ sequence }) => sequence >= first && sequence <= last);
  const [hasReadEarlier, hasReadLater] = [() => records[0].sequence < first, () => records.at(-1).sequence > last];

  function readPartners() {
    const partners = partnersIn(records);
    const lacks = (kind) => shown().some((each) => each.kind === kind && !partners.has(each));
    return Promise.all([
      stretch.hasEarlier && !hasReadEarlier() && lacks("tool_result") && stretch.readEarlier(),
      stretch.hasLater && !hasReadLater() && lacks("tool_call") && stretch.readLater(),
    ]);
  }

  /** Entries that are there already stay, with what is unfolded and selected in them. Returns the new ones. */
  function draw() {
    const [partners, known] = [partnersIn(records), drawn];
    drawn = new Map();
    for (const each of shown()) {
      const parts = [each, partners.get(each)].filter(Boolean).sort((a, b) => (a.sequence < b.sequence ? -1 : 1));
      const key = parts.map(({ sequence }) => sequence).join();
      if (!drawn.has(key)) drawn.set(key, known.get(key) ?? entry(parts, hit));
    }
    for (const [key, element] of known) if (!drawn.has(key)) element?.remove();
    const elements = [...drawn.values()].filter(Boolean);
    const fresh = elements.filter((element) => !element.parentElement);
    let position = list.firstElementChild;
    for (const element of elements) {
      if (element === position) position = position.nextElementSibling;
      else list.insertBefore(element, position);
    }
    earlier.hidden = !(hasReadEarlier() || stretch.hasEarlier);
    later.hidden = !(hasReadLater() || stretch.hasLater);
    end.hidden = !later.hidden;
    place.shown = [first, last].map(String);
    return fresh;
  }

  const earlier = action("button.more", "Show earlier", async () => {
    if (!hasReadEarlier()) await stretch.readEarlier();
    first = records[0].sequence;
    await readPartners();
    const height = list.offsetHeight + list.offsetTop;
    const top = scrollY;
    draw().at(-1)?.focus({ preventScroll: true });
    scrollTo(0, top + list.offsetHeight + list.offsetTop - height);
  });
  const later = action("button.more", "Show later", async () => {
    if (!hasReadLater()) await stretch.readLater();
    last = records.at(-1).sequence;
    await readPartners();
    draw()[0]?.focus({ preventScroll: true });
  });

  await readPartners();
  draw();
  return [earlier, list, later, end];
}
