// Tells the operator how an action went.

import { fill, h } from "./dom.js";
import { explain } from "./form.js";
import { refresh } from "./live.js";

const SHOWN_MS = 6000;

export const toasts = h("div", { class: "toasts", role: "status" });

let timer = 0;

/**
 * @param {string} text
 * @param {string} tone
 */
function toast(text, tone) {
  fill(toasts, h("p", { class: tone }, text));
  clearTimeout(timer);
  timer = setTimeout(() => fill(toasts), SHOWN_MS);
}

/**
 * Announces a change that was made, and shows its effect.
 * @param {string} text
 */
export function announce(text) {
  toast(text, "done");
  void refresh();
}

/**
 * Reports on a change that has no form to hold a message.
 * @param {Promise<unknown>} change
 * @param {string} success
 */
export const report = (change, success) =>
  change.then(
    () => announce(success),
    (error) => toast(explain(error), "failed"),
  );
