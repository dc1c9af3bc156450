// Bar charts and meters. Sizes go through the CSS object model, since the policy allows no style attribute.

import { fill, h } from "./dom.js";
import { number } from "./format.js";

// Which bar of a plot is being read out.
const chosenBars = new WeakMap();

/** `bars` are `{ label, value, detail }`. The pointer and the arrow keys read one out. */
export function barChart(title, total, bars) {
  const top = roundUp(Math.max(...bars.map((bar) => bar.value)));
  const column = ({ label, value, detail }, index) =>
    h(
      "div.column",
      { "data-reading": `${label}: ${detail}`, onpointerenter: ({ target }) => choose(target.parentElement, index) },
      value && sized(h("div.bar"), value / top),
    );
  const onkeydown = ({ key, target: plot }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const [from, length] = [chosenBars.get(plot) ?? (step > 0 ? -1 : 0), plot.children.length];
    if (step) choose(plot, (from + step + length) % length);
  };
  const reset = ({ target: plot }) => choose(plot, null);
  const about = { tabindex: 0, role: "group", "aria-label": `${title}. The arrow keys read each bar.` };
  return h(
    "figure.chart",
    h("figcaption", h("h3", title), h("p.readout", { "aria-live": "polite" }, total)),
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    h(
      "div.plot",
      { ...about, "data-reading": total, onkeydown, onpointerleave: reset, onblur: reset },
      bars.map(column),
    ),
    h("div.axis", h("span", bars[0].label), h("span", bars.at(-1).label)),
  );
}

/** After charts have been patched with new figures, read out the same bars as before. */
export function keepReading(within) {
  for (const plot of within.querySelectorAll(".plot")) if (chosenBars.has(plot)) choose(plot, chosenBars.get(plot));
}

function choose(plot, index) {
  if (index === null) chosenBars.delete(plot);
  else chosenBars.set(plot, index);
  [...plot.children].forEach((column, each) => column.toggleAttribute("data-chosen", each === index));
  fill(plot.parentElement.querySelector(".readout"), (plot.children[index] ?? plot).dataset.reading);
}

/** Rounded down, so that 100% means all. */
export function coverage(part, whole) {
  if (!whole) return "–";
  return h("span.coverage", h("span.meter", sized(h("span"), part / whole)), `${Math.floor((100 * part) / whole)}%`);
}

function sized(element, share) {
  element.style.setProperty("--share", Math.min(share, 1));
  return element;
}

/** To a round number whose half is whole. */
function roundUp(value) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(value)));
  return Math.max(step, Math.ceil(value / step) * step);
}
