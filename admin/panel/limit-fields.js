// The fields of a limit: seconds for a cooldown, else a count and a window.

import { button, h, select } from "./dom.js";
import { field } from "./form.js";
import { UNITS, unitOf } from "./format.js";
import { t } from "./language.js";

/** @typedef {{count: number, window_seconds: number}} Limit */

const MAX_COUNT = 10_000;
const MAX_WINDOW = 31 * 86400;
const COOLDOWNS = [0, 5, 10, 30, 60];

/** @param {string} name */
const numberInput = (name) => h("input", { name, inputmode: "decimal", autocomplete: "off" });

/**
 * Reads a number as people type it: with full-width or Thai digits, or commas
 * between thousands. Anything else is NaN.
 * @param {string} typed
 */
function readNumber(typed) {
  const text = typed
    .normalize("NFKC")
    .trim()
    .replace(/[๐-๙]/g, (digit) => String(digit.charCodeAt(0) - "๐".charCodeAt(0)));
  if (/^[1-9]\d{0,2}(,\d{3})+$/.test(text)) return Number(text.replaceAll(",", ""));
  return /^\d*[.,]?\d+$/.test(text) ? Number(text.replace(",", ".")) : NaN;
}

/** @param {import("./api.js").Rule} rule */
const isCooldown = (rule) =>
  rule.count <= 1 && rule.configured.count <= 1 && rule.configured.window_seconds <= 3600 && !rule.by.some((part) => part.startsWith("text:"));

/** @param {() => void} edited is called when a button has changed the fields */
export function limitFields(edited) {
  const seconds = numberInput("seconds");
  const count = numberInput("count");
  const length = numberInput("window");
  const unit = select("unit", UNITS.map(([name, size]) => [String(size), t(name)]));
  unit.ariaLabel = t("unit");
  let wantsCount = false;

  const presets = COOLDOWNS.map((value) => {
    const choose = () => {
      seconds.value = String(value);
      edited();
    };
    return button(value ? t("fewSeconds", { count: String(value) }) : t("off"), choose, { value: String(value) });
  });
  const useCount = () => {
    wantsCount = true;
    cooldown.hidden = true;
    quota.hidden = false;
    length.value = seconds.value;
    unit.value = "1";
    count.focus();
  };
  const cooldown = h(
    "div",
    { class: "row" },
    field(t("cooldown"), seconds),
    h("div", { class: "presets", role: "group", "aria-label": t("cooldown") }, ...presets),
    button(t("useCount"), useCount, { class: "link", name: "use-count" }),
  );
  const quota = h("div", { class: "row" }, field(t("count"), count), field(t("window"), length), unit);

  return {
    elements: [cooldown, quota],

    /** The field that a complaint about the limit belongs to. */
    first: () => (quota.hidden ? seconds : count),

    /** @param {import("./api.js").Rule} rule */
    write(rule) {
      const [, size] = unitOf(rule.window_seconds);
      seconds.value = String(rule.window_seconds);
      count.value = String(rule.count || rule.configured.count || 1);
      length.value = String(rule.window_seconds / size);
      unit.value = String(size);
      quota.hidden = isCooldown(rule) && !wantsCount;
      cooldown.hidden = !quota.hidden;
    },

    markPreset() {
      for (const preset of presets) preset.ariaPressed = String(Number(preset.value) === readNumber(seconds.value));
    },

    /** @returns {Limit | {problem: string, input: HTMLInputElement}} */
    read() {
      const [hits, input, size] = quota.hidden ? [1, seconds, 1] : [readNumber(count.value), length, Number(unit.value)];
      const milliseconds = Math.ceil(Number((readNumber(input.value) * size * 1000).toFixed(6)));
      if (milliseconds === 0) return { count: 0, window_seconds: 0 };
      if (!Number.isInteger(hits) || hits < 1 || hits > MAX_COUNT) return { problem: t("wrongCount"), input: count };
      if (!(milliseconds <= MAX_WINDOW * 1000)) return { problem: t("wrongWindow"), input };
      return { count: hits, window_seconds: milliseconds / 1000 };
    },
  };
}
