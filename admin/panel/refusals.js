// Who is being refused: the top clients and the latest refusals.

import { api } from "./api.js";
import { askToBlock } from "./block-form.js";
import { badge, button, h, heading } from "./dom.js";
import { clientName, number, time } from "./format.js";
import { t } from "./language.js";
import { pager } from "./pager.js";
import { table } from "./table.js";
import { report } from "./toast.js";

/** @typedef {import("./api.js").Refused} Refused */

/** @param {Refused} client */
const identity = ({ rule, address, user, id }) => JSON.stringify([rule, address, user, address ? "" : id]);

/** @param {Refused} refusal */
function reason({ code, observed }) {
  if (observed) return badge("warn", t("would_refuse"));
  if (code === "BLOCKED") return badge("plain", t("blocked"));
  return badge("bad", t(code === "DUPLICATE" ? "duplicate" : "tooFast"));
}

/** @param {() => Refused} latest */
function actions(latest) {
  const { id, address, code } = latest();
  const client = clientName(latest());
  const reset = () => report(api.reset(latest()), t("wasReset", { client }));
  return [
    id && button(t("reset"), reset, { name: "reset", "aria-label": `${t("reset")} ${client}` }),
    address && code !== "BLOCKED" && button(t("block"), () => askToBlock(address), { name: "block", "aria-label": `${t("block")} ${address}` }),
  ];
}

/** @param {string} id */
const clientTable = (id) =>
  table({
    id,
    key: identity,
    actions,
    columns: [
      { title: t("client"), kind: "subject", cell: (r) => [h("bdi", {}, clientName(r)), r.user && r.address && h("small", {}, r.address)] },
      { title: t("rule"), cell: (r) => [r.rule ?? "–"] },
      { title: t("reason"), cell: (r) => [reason(r)] },
      { title: t("requests"), kind: "figure", cell: (r) => [number(r.count)] },
      { title: t("last"), kind: "when", cell: (r) => [time(r.time)] },
    ],
  });

/**
 * Folds each client's refusals into its newest, so that one flood does not fill the list.
 * @param {Refused[]} refusals newest first
 */
function fold(refusals) {
  /** @type {Map<string, Refused>} */
  const clients = new Map();
  for (const refusal of refusals) {
    const newest = clients.get(identity(refusal)) ?? { ...refusal, count: 0 };
    newest.count += refusal.count;
    clients.set(identity(refusal), newest);
  }
  return [...clients.values()];
}

/**
 * A paged list of clients. Its rows stay where they are while a mouse is aiming
 * at a button, or the keyboard is on one; their figures stay live.
 * @param {string} id
 */
function clientList(id) {
  const list = clientTable(id);
  const pages = pager(10);
  const aiming = matchMedia("(hover: hover)").matches ? "tbody:hover, button:focus-visible" : "button:focus-visible";
  /** @type {Refused[]} */
  let standing = [];
  return {
    element: h("div", {}, list.element, pages.element),
    /** @param {Refused[]} clients */
    show(clients) {
      const fresh = (/** @type {Refused} */ old) => clients.find((client) => identity(client) === identity(old)) ?? old;
      standing = list.element.querySelector(aiming) ? standing.map(fresh) : pages.slice(clients);
      list.show(standing, t("noRefusals"));
      pages.show(clients.length);
    },
  };
}

/** @returns {import("./live.js").Page} */
export function refusalsPage() {
  const [topList, latestList] = [clientList("top"), clientList("latest")];
  return {
    element: h("div", {}, heading(t("topClients"), t("topLead")), topList.element, heading(t("latest"), t("latestLead")), latestList.element),
    async load() {
      const { top, latest } = await api.refusals();
      return () => {
        topList.show(top);
        latestList.show(fold(latest));
      };
    },
  };
}
