// What the forms share: labels, a message beside a wrong field, and saving.

import { ApiError } from "./api.js";
import { fill, h, select } from "./dom.js";
import { t } from "./language.js";
import { duration } from "./format.js";

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/**
 * A choice of how long a change lasts. Its value is as the API takes it, or "" for no end.
 * @param {string} endless the text for no end
 */
export const lastingSelect = (endless) =>
  select("for", [["", endless], ...[15 * 60, 3600, 86400].map((seconds) => [`${seconds}s`, duration(seconds)])]);

let complaints = 0;

/** The place for a message about a wrong value. */
export function complaint() {
  const element = h("p", { class: "complaint", role: "alert", id: `complaint-${++complaints}` });
  /** @type {HTMLElement | undefined} */
  let blamed;

  function clear() {
    fill(element);
    blamed?.removeAttribute("aria-invalid");
    blamed?.removeAttribute("aria-describedby");
  }

  /**
   * @param {string} message
   * @param {HTMLElement} [control] the one that holds the wrong value
   */
  function show(message, control) {
    clear();
    fill(element, message);
    blamed = control;
    control?.setAttribute("aria-invalid", "true");
    control?.setAttribute("aria-describedby", element.id);
    control?.focus();
  }

  return { element, show, clear };
}

/**
 * Runs submit in place of sending the form, and never twice at once.
 * @param {HTMLFormElement} form
 * @param {() => Promise<unknown>} submit
 */
export function onSubmit(form, submit) {
  form.noValidate = true;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.hasAttribute("aria-busy")) return;
    form.setAttribute("aria-busy", "true");
    void submit().finally(() => form.removeAttribute("aria-busy"));
  });
}

/**
 * Says in the operator's language why a change failed. The server's own words,
 * which are English, follow where they add the cause.
 * @param {unknown} error
 */
export function explain(error) {
  if (!(error instanceof ApiError)) throw error;
  if (error.status === 0) return t("noAnswer");
  if (error.code === "UNAVAILABLE") return t("storeUnavailable");
  return t("notChanged", { cause: error.message.replace(`${error.field}: `, "") });
}
