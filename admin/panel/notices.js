// What the operator should know on every page.

import { h } from "./dom.js";
import { number, time } from "./format.js";
import { t } from "./language.js";

/**
 * @param {"bad" | "warn"} tone
 * @param {string} title
 * @param {string} text
 * @param {string} [code]
 */
const notice = (tone, title, text, code) =>
  h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", text, " ", code && h("code", {}, code));

export const unreachableNotice = () => notice("bad", t("unreachable"), t("retrying"));

/** @param {import("./api.js").Status} status */
export const statusNotices = ({ store, proxy, memory }) => [
  !store.up && notice("bad", t("storeDownSince", { time: time(store.since) }), t(`outage_${store.on_store_error}`), store.error),
  proxy && notice("warn", t("proxyTitle"), t("proxyText", { peer: proxy.peer }), proxy.remedy),
  memory.evictions > 0 && notice("warn", t("evictedTitle"), t("evictedText", { count: number(memory.evictions) })),
];
