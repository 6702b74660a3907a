// The overview: what is going on now, and every rule.

import { api } from "./api.js";
import { arrange, fill, h, heading, searchBox } from "./dom.js";
import { t } from "./language.js";
import { pager } from "./pager.js";
import { ruleCard } from "./rule-card.js";
import { summary } from "./summary.js";

/** @returns {import("./live.js").Page} */
export function overviewPage() {
  const pages = pager(12);
  const search = searchBox(t("findRule"), pages.rewind);
  const list = h("div", { class: "rules" });
  const empty = h("p", { class: "card empty" });
  /** @type {Map<string, ReturnType<typeof ruleCard>>} cards stay when out of sight, with what was typed in them */
  const cards = new Map();

  const tiles = summary((name) => {
    const card = cards.get(name)?.element;
    if (card?.isConnected) return card.focus();
    search.value = name;
    pages.rewind();
  });

  /** @param {import("./api.js").Rule[]} rules */
  function find(rules) {
    const sought = search.value.trim().toLowerCase();
    const found = rules.filter((rule) => [rule.name, ...rule.match].some((text) => text.toLowerCase().includes(sought)));
    const exact = (/** @type {{name: string}} */ rule) => Number(rule.name.toLowerCase() === sought);
    return found.sort((a, b) => exact(b) - exact(a));
  }

  return {
    element: h("div", {}, tiles.element, heading(t("rules"), t("rulesLead"), search), list, empty, pages.element),
    async load() {
      const [{ rules }, { top }] = await Promise.all([api.rules(), api.refusals()]);
      const found = find(rules);
      const visible = pages.slice(found);
      const activity = await api.activity(visible.map((rule) => rule.name));
      return (status) => {
        tiles.show(status, activity, top[0]);
        const elements = visible.map((rule) => {
          const card = cards.get(rule.name) ?? ruleCard(rule);
          cards.set(rule.name, card);
          card.show(rule, activity);
          return card.element;
        });
        arrange(list, elements);
        search.hidden = rules.length <= 4 && !search.value && search !== document.activeElement;
        empty.hidden = found.length > 0;
        fill(empty, t(rules.length > 0 ? "nothingFound" : "noRules"));
        pages.show(found.length);
      };
    },
  };
}
