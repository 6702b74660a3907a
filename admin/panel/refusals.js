// Who is being refused: the top clients and the latest refusals.

import { api } from "./api.js";
import { askToBlock } from "./block-form.js";
import { badge, button, h, heading } from "./dom.js";
import { clientName, number, time } from "./format.js";
import { t } from "./language.js";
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
 * Keeps the rows in the order in which they stand while a mouse is aiming at a
 * button, or the keyboard is on one. Their figures stay live.
 * @param {ReturnType<typeof clientTable>} list
 */
function steady(list) {
  /** @type {Refused[]} */
  let standing = [];
  return (/** @type {Refused[]} */ clients) => {
    const aimedAt = list.element.querySelector(matchMedia("(hover: hover)").matches ? "tbody:hover, button:focus-visible" : "button:focus-visible");
    standing = aimedAt ? standing.map((old) => clients.find((client) => identity(client) === identity(old)) ?? old) : clients;
    list.show(standing, t("noRefusals"));
  };
}

/** @returns {import("./live.js").Page} */
export function refusalsPage() {
  const [topList, latestList] = [clientTable("top"), clientTable("latest")];
  const [showTop, showLatest] = [steady(topList), steady(latestList)];
  return {
    element: h("div", {}, heading(t("topClients"), t("topLead")), topList.element, heading(t("latest"), t("latestLead")), latestList.element),
    async load() {
      const { top, latest } = await api.refusals();
      return () => {
        showTop(top);
        showLatest(fold(latest));
      };
    },
  };
}
