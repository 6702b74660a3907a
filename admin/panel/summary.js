// The tiles at the top of the overview. They keep their size, so that nothing
// moves under the operator's finger when a raid begins.

import { badge, button, fill, h } from "./dom.js";
import { clientName, number, percent } from "./format.js";
import { t } from "./language.js";

/** @type {Record<string, string>} */
const STORE_NAMES = { sqlite: "SQLite", postgres: "PostgreSQL", mysql: "MySQL", redis: "Redis" };

/**
 * @param {string} id
 * @param {string} title
 */
function tile(id, title) {
  const value = h("p", { class: "value" });
  const note = h("p", { class: "note" });
  return { element: h("section", { class: "card tile", id }, h("h2", {}, title), value, note), value, note };
}

/** @param {(rule: string) => void} goToRule */
export function summary(goToRule) {
  const admitted = tile("admitted", t("admittedLastMinute"));
  const refused = tile("refused", t("refusedLastMinute"));
  const client = tile("top-client", t("mostRefused"));
  const store = tile("store", t("store"));
  const busiest = button("", () => goToRule(busiest.value), { class: "link" });
  const clientLink = h("a", { href: "#refusals" });

  /**
   * @param {import("./api.js").Status} status
   * @param {import("./api.js").Activity} activity
   * @param {import("./api.js").Refused | undefined} top
   */
  function show(status, { rules }, top) {
    /** @type {(period: "last_minute" | "last_hour", outcome: "admitted" | "refused") => string} */
    const total = (period, outcome) => number(rules.reduce((sum, rule) => sum + rule[period][outcome], 0));
    fill(admitted.value, total("last_minute", "admitted"));
    fill(admitted.note, t("inLastHour", { count: total("last_hour", "admitted") }));

    const [worst] = rules.filter((rule) => rule.last_minute.refused > 0).sort((a, b) => b.last_minute.refused - a.last_minute.refused);
    refused.element.classList.toggle("alarm", Boolean(worst));
    busiest.value = worst?.name ?? "";
    fill(busiest, t("mostlyBy", { rule: busiest.value }));
    fill(refused.value, total("last_minute", "refused"));
    fill(refused.note, worst ? busiest : t("inLastHour", { count: total("last_hour", "refused") }));

    client.value.title = top ? clientName(top) : "";
    fill(client.value, client.value.title || t("nobody"));
    fill(clientLink, top && t(top.observed ? "wouldRefuseCount" : "refusedCount", { count: number(top.count) }));
    fill(client.note, top && clientLink);

    const { kind, up } = status.store;
    const name = kind === "memory" || kind === "custom" ? t(`store_${kind}`) : (STORE_NAMES[kind] ?? kind);
    fill(store.value, name, " ", up ? badge("good", t("up")) : badge("bad", t("down")));
    fill(store.note, t("memoryUsed", { share: percent(status.memory.bytes / status.memory.max_bytes) }));
  }

  return { element: h("div", { class: "tiles" }, admitted.element, refused.element, client.element, store.element), show };
}
