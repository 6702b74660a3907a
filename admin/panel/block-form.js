// Blocks an address: in a form on the page, or in a dialog.

import { ApiError, api } from "./api.js";
import { button, h, verbatim } from "./dom.js";
import { complaint, explain, field, lastingSelect, onSubmit } from "./form.js";
import { t } from "./language.js";
import { announce } from "./toast.js";

/**
 * @param {string} address to begin with
 * @param {() => void} [close] makes it the form of a dialog
 */
export function blockForm(address, close) {
  const input = h("input", { name: "address", value: address, placeholder: "203.0.113.0/24", ...verbatim });
  const lasting = lastingSelect(t("untilLifted"));
  lasting.value = "3600s";
  const wrong = complaint();
  const commit = h(
    "div",
    { class: "commit" },
    close && button(t("cancel"), close, { class: "quiet" }),
    h("button", { class: "primary", name: "confirm", ...(close && { autofocus: "" }) }, t("block")),
  );
  const addressField = h("div", { class: "grow" }, field(t("addressOrRange"), input), wrong.element);
  const form = h("form", { class: "row block-form" }, addressField, field(t("lasting"), lasting), commit);

  form.addEventListener("input", wrong.clear);
  onSubmit(form, async () => {
    const typed = input.value.normalize("NFKC").trim();
    if (!/[.:]/.test(typed)) return wrong.show(t("wrongAddress"), input);
    try {
      const block = await api.block(typed, lasting.value || undefined);
      input.value = "";
      close?.();
      announce(t("wasBlocked", { address: block.address }));
    } catch (error) {
      wrong.show(explain(error), error instanceof ApiError && error.field === "address" ? input : undefined);
    }
  });
  return form;
}

/** @param {string} address */
export function askToBlock(address) {
  const dialog = h("dialog", { class: "card", "aria-label": t("blockTitle") }, h("h2", {}, t("blockTitle")), h("p", { class: "hint" }, t("blocksLead")));
  dialog.append(blockForm(address, () => dialog.close()));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
