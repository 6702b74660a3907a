// The change log.

import { api } from "./api.js";
import { badge, h, heading } from "./dom.js";
import { settingInWords, time } from "./format.js";
import { t } from "./language.js";
import { pager } from "./pager.js";
import { table } from "./table.js";

/** @typedef {import("./api.js").Change} Change */

/** @type {Record<string, number>} */
const SECONDS = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86400 };

/** @param {string} logged such as "1 per 5s" or "off, observe" */
function inWords(logged) {
  const parts = /^(?:off|(\d+) per ([\d.]+)(ms|s|m|h|d))(?:, (observe))?$/.exec(logged);
  if (!parts) return logged;
  const [, count = 0, length, unit, mode] = parts;
  return settingInWords({ count: Number(count), window_seconds: Number(length) * SECONDS[unit], mode });
}

/** @param {Change} change */
function details({ action, before, after, until }) {
  const end = until ? t("untilTime", { time: time(until) }) : action === "block" && t("untilLifted");
  if (!before || !after) return [before ?? end];
  return [h("span", { class: "before" }, inWords(before), " → "), inWords(after), end && h("small", {}, end)];
}

const TONES = /** @type {const} */ ({ override: "info", clear: "plain", reset: "plain", block: "bad", unblock: "good" });

/** @returns {import("./live.js").Page} */
export function changesPage() {
  const pages = pager(25);
  const list = table({
    id: "change-list",
    key: (/** @type {Change & {place: number}} */ change) => String(change.place),
    columns: [
      { title: t("subject"), kind: "subject", cell: (change) => [change.subject] },
      { title: t("action"), cell: (change) => [badge(TONES[change.action], t(`did_${change.action}`))] },
      { title: t("details"), kind: "wide", cell: details },
      { title: t("from"), cell: (change) => [change.from === "configuration" ? t("theFile") : change.from] },
      { title: t("when"), kind: "when", cell: (change) => [time(change.time)] },
    ],
  });
  return {
    element: h("div", {}, heading(t("changeLog"), t("changesLead")), list.element, pages.element),
    async load() {
      const { changes } = await api.changes();
      return () => {
        list.show(pages.slice(changes).map((change, place) => ({ ...change, place })), t("noChanges"));
        pages.show(changes.length);
      };
    },
  };
}
