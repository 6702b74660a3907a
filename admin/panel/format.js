// Numbers, times and limits in the operator's language.

import { language, t } from "./language.js";

/** The operator's own variant of the language, such as en-GB, if the browser names one. */
const locale = () => navigator.languages.find((tag) => tag.startsWith(`${language}-`)) ?? language;

/** @param {number} n */
export const number = (n) => n.toLocaleString(locale());

/** @param {number} share from 0 to 1 */
export const percent = (share) => share.toLocaleString(locale(), { style: "percent" });

/** The units of a window, each with its length in seconds. */
export const UNITS = /** @type {const} */ ([
  ["second", 1],
  ["minute", 60],
  ["hour", 3600],
  ["day", 86400],
]);

/**
 * Returns the largest unit that measures a time exactly.
 * @param {number} seconds
 */
export const unitOf = (seconds) => UNITS.findLast(([, size]) => seconds > 0 && seconds % size === 0) ?? UNITS[0];

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, size] = unitOf(seconds);
  return (seconds / size).toLocaleString(locale(), { style: "unit", unit, unitDisplay: "long" });
}

/**
 * A time of day, with its date unless that is today.
 * @param {string | number} instant
 */
export function time(instant) {
  const date = new Date(instant);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(locale(), today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}

/** @param {{count: number, window_seconds: number}} limit */
export function limitInWords({ count, window_seconds: seconds }) {
  if (count === 0) return t("noLimit");
  const window = language === "en" ? duration(seconds).replace(/^1 /, "") : duration(seconds); // "per hour"
  return t(count === 1 ? "oncePer" : "countPer", { count: number(count), window });
}

/** @param {{count: number, window_seconds: number, mode: string}} setting */
export function settingInWords(setting) {
  return setting.mode === "observe" ? t("onlyObserved", { limit: limitInWords(setting) }) : limitInWords(setting);
}

/**
 * Spells out the characters that would hide in a name, or reorder it and the sentence around it.
 * @param {string} name
 */
const spelled = (name) => name.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {import("./api.js").Refused} client */
export const clientName = ({ user, address, id }) =>
  user ? t("user", { user: spelled(user) }) : (address ?? t("hiddenKey", { id: id?.slice(0, 6) ?? "" }));
