// A table that follows live data. A row's buttons are made once, and so keep the focus.

import { arrange, fill, h } from "./dom.js";
import { t } from "./language.js";

/**
 * @template Item
 * @param {object} layout
 * @param {string} layout.id
 * @param {{title: string, kind?: string, cell: (item: Item) => import("./dom.js").Child[]}[]} layout.columns
 * @param {(item: Item) => string} layout.key tells one row from another
 * @param {(item: () => Item) => import("./dom.js").Child[]} [layout.actions] gets the row's latest item when asked
 */
export function table({ id, columns, key, actions }) {
  const titles = columns.map(({ title, kind = "" }) => h("th", { scope: "col", class: kind }, title));
  const body = h("tbody");
  const actionsTitle = actions && h("th", { scope: "col" }, h("span", { class: "unseen" }, t("actions")));
  const grid = h("table", {}, h("thead", {}, h("tr", {}, ...titles, actionsTitle)), body);
  const empty = h("p", { class: "empty" });
  /** @type {Map<string, {item: Item, element: HTMLTableRowElement}>} */
  let rows = new Map();

  /** @param {Item} item */
  function newRow(item) {
    const cells = columns.map(({ title, kind = "" }) => h("td", { class: kind, "data-title": title }));
    const row = { item, element: h("tr", {}, ...cells) };
    if (actions) row.element.append(h("td", { class: "actions" }, ...actions(() => row.item)));
    return row;
  }

  return {
    element: h("div", { class: "card list", id }, grid, empty),
    /**
     * @param {Item[]} items
     * @param {string} none what to say if there are no items
     */
    show(items, none) {
      rows = new Map(items.map((item) => [key(item), Object.assign(rows.get(key(item)) ?? newRow(item), { item })]));
      for (const { item, element } of rows.values()) columns.forEach(({ cell }, i) => fill(element.cells[i], ...cell(item)));
      arrange(body, [...rows.values()].map((row) => row.element));
      grid.hidden = items.length === 0;
      empty.hidden = items.length > 0;
      fill(empty, none);
    },
  };
}
