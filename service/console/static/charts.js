// Bar charts and meters. Sizes go through the CSS object model, since the policy allows no style attribute.

import { fill, h } from "./dom.js";
import { number } from "./format.js";

/** `bars` are `{ label, value, detail }`. The pointer and the arrow keys read one out. */
export function barChart(title, total, bars) {
  const top = roundUp(Math.max(...bars.map((bar) => bar.value)));
  const readout = h("p.readout", { "aria-live": "polite" }, total);
  let chosen = null;
  const choose = (index) => {
    chosen = index;
    columns.forEach((column, each) => column.classList.toggle("chosen", each === index));
    fill(readout, index === null ? total : `${bars[index].label}: ${bars[index].detail}`);
  };
  const columns = bars.map((bar, index) =>
    h("div.column", { onpointerenter: () => choose(index) }, bar.value && sized(h("div.bar"), bar.value / top)),
  );
  const onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose(((chosen ?? (step > 0 ? -1 : 0)) + step + bars.length) % bars.length);
  };
  const reset = () => choose(null);
  const about = { tabindex: 0, role: "group", "aria-label": `${title}. The arrow keys read each bar.` };
  return h(
    "figure.chart",
    h("figcaption", h("h3", title), readout),
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    h("div.plot", { ...about, onkeydown, onpointerleave: reset, onblur: reset }, columns),
    h("div.axis", h("span", bars[0].label), h("span", bars.at(-1).label)),
  );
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
