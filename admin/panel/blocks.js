// Blocks and bans. The server searches and pages them: there may be 20,000.

import { api } from "./api.js";
import { blockForm } from "./block-form.js";
import { badge, button, h, heading, searchBox } from "./dom.js";
import { time } from "./format.js";
import { t } from "./language.js";
import { pager } from "./pager.js";
import { table } from "./table.js";
import { report } from "./toast.js";

/** @param {() => import("./api.js").Block} latest */
function actions(latest) {
  const { address } = latest();
  const lift = () => report(api.unblock(address), t("wasLifted", { address }));
  return [button(t("lift"), lift, { name: "lift", "aria-label": `${t("lift")} ${address}` })];
}

/** @returns {import("./live.js").Page} */
export function blocksPage() {
  const pages = pager(25);
  const search = searchBox(t("findAddress"), pages.rewind);
  const list = table({
    id: "block-list",
    key: (block) => block.address,
    actions,
    columns: [
      { title: t("address"), kind: "subject", cell: (block) => [block.address] },
      { title: t("kind"), cell: (block) => [block.ban ? badge("warn", t("automaticBan")) : badge("plain", t("operatorsBlock"))] },
      { title: t("since"), kind: "when", cell: (block) => [time(block.since)] },
      { title: t("until"), kind: "when", cell: (block) => [block.until ? time(block.until) : t("untilLifted")] },
    ],
  });
  return {
    element: h(
      "div",
      {},
      heading(t("blockTitle"), t("blocksLead")),
      h("div", { class: "card padded" }, blockForm("")),
      heading(t("blocksAndBans"), t("bansLead"), search),
      list.element,
      pages.element,
    ),
    async load() {
      const { blocks, total } = await api.blocks(search.value.normalize("NFKC"), pages.offset(), pages.size);
      return () => {
        list.show(blocks, t(search.value ? "nothingFound" : "noBlocks"));
        pages.show(total);
      };
    },
  };
}
