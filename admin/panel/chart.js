// A rule's requests as stacked bars: the last hour, and beside it the last two
// minutes on their own scale, where a flood shows in its first seconds.

import { fill, h } from "./dom.js";
import { number, time } from "./format.js";
import { t } from "./language.js";

/** @typedef {import("./api.js").Outcomes<number>} Counts */
/** @typedef {{counts: Counts, start: number}} Bar */

const OUTCOMES = /** @type {const} */ (["admitted", "would_refuse", "refused"]); // from the bottom up
const HEIGHT = 100;
const THINNEST = 3; // a few requests stay visible beside a flood

/** @param {string} tag */
const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/** @param {Counts} counts */
const total = (counts) => counts.admitted + counts.would_refuse + counts.refused;

/**
 * @param {string} kind
 * @param {string} title
 * @param {number} length in bars
 * @param {number} barSeconds
 * @param {(bar?: Bar) => void} point is told which bar the pointer is on
 */
function plot(kind, title, length, barSeconds, point) {
  const picture = svg("svg");
  picture.setAttribute("viewBox", `0 0 ${length} ${HEIGHT}`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.ariaHidden = "true"; // the legend has the figures
  const paths = OUTCOMES.map((outcome) => {
    const path = picture.appendChild(svg("path"));
    path.classList.add(outcome);
    return path;
  });
  const peak = h("span", { class: "peak" });
  /** @type {Bar[]} */
  let bars = [];

  picture.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    point(bars[Math.floor(((clientX - left) / width) * length)]);
  });
  picture.addEventListener("pointerleave", () => point());

  /**
   * @param {import("./api.js").Outcomes<number[]>} series
   * @param {import("./api.js").Activity} activity
   */
  function draw(series, { end, step_seconds: step }) {
    const perBar = barSeconds / step;
    bars = Array.from({ length }, (_, i) => {
      const from = series.admitted.length - (length - i) * perBar;
      const sum = (/** @type {number[]} */ list) => list.slice(from, from + perBar).reduce((a, b) => a + b, 0);
      const counts = { admitted: sum(series.admitted), would_refuse: sum(series.would_refuse), refused: sum(series.refused) };
      return { counts, start: Date.parse(end) - (length - i) * barSeconds * 1000 };
    });
    const most = Math.max(...bars.map((bar) => total(bar.counts)));
    const tops = bars.map(() => HEIGHT);
    OUTCOMES.forEach((outcome, layer) => {
      const shapes = bars.map(({ counts }, i) => {
        if (counts[outcome] === 0) return "";
        const height = Math.max((counts[outcome] / most) * (HEIGHT - 2 * THINNEST), THINNEST);
        tops[i] -= height;
        return `M${i + 0.1} ${tops[i]}h.8v${height}h-.8z`;
      });
      paths[layer].setAttribute("d", shapes.join(""));
    });
    fill(peak, most > 0 && t(kind === "hour" ? "peakPerMinute" : "peakPerTenSeconds", { count: number(most) }));
  }

  return { element: h("div", { class: `plot ${kind}` }, peak, picture, h("span", {}, title)), draw };
}

export function chart() {
  const legend = h("figcaption");
  /** @type {Counts} */
  let lastHour = { admitted: 0, would_refuse: 0, refused: 0 };
  /** @type {Bar | undefined} */
  let pointed;

  /** @param {Bar} [bar] */
  function point(bar) {
    pointed = bar;
    const counts = bar?.counts ?? lastHour;
    const entries = OUTCOMES.map((outcome) => h("span", { class: outcome }, h("span", {}, t(outcome)), h("b", {}, number(counts[outcome]))));
    fill(legend, ...entries, bar && h("time", {}, time(bar.start)));
  }

  const plots = [plot("hour", t("lastHour"), 60, 60, point), plot("recent", t("lastTwoMinutes"), 12, 10, point)];
  return {
    element: h("figure", { class: "chart" }, legend, ...plots.map((p) => p.element)),
    /**
     * @param {import("./api.js").RuleActivity} rule
     * @param {import("./api.js").Activity} activity
     */
    draw({ series, last_hour }, activity) {
      lastHour = last_hour;
      if (series) for (const p of plots) p.draw(series, activity);
      point(pointed);
    },
  };
}
