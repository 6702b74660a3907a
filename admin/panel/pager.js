// Pages through a list that is too long to show whole.

import { button, fill, h } from "./dom.js";
import { number } from "./format.js";
import { t } from "./language.js";
import { refresh } from "./live.js";

/** @param {number} size of a page */
export function pager(size) {
  let offset = 0;
  let total = 0;
  const position = h("span");
  const previous = button(t("previous"), () => turn(offset - size), { name: "previous" });
  const next = button(t("next"), () => turn(offset + size), { name: "next" });
  const element = h("div", { class: "pager", hidden: "" }, position, previous, next);

  /** @param {number} to */
  function turn(to) {
    if (to < 0 || to >= Math.max(total, 1)) return;
    offset = to;
    void refresh();
  }

  return {
    element,
    size,
    offset: () => offset,
    rewind: () => turn(0),
    /**
     * @template T
     * @param {T[]} list
     */
    slice: (list) => list.slice(offset, offset + size),
    /** @param {number} length of the whole list */
    show(length) {
      total = length;
      if (offset > 0 && offset >= total) turn(Math.floor(Math.max(total - 1, 0) / size) * size); // the list has shrunk
      element.hidden = total <= size;
      fill(position, t("position", { from: number(offset + 1), to: number(Math.min(offset + size, total)), total: number(total) }));
      previous.ariaDisabled = String(offset === 0);
      next.ariaDisabled = String(offset + size >= total);
    },
  };
}
