// The form that asks for the admin token.

import { ApiError, api } from "./api.js";
import { h } from "./dom.js";
import { complaint, field, onSubmit } from "./form.js";
import { t } from "./language.js";
import { session } from "./session.js";

/**
 * @param {() => void} signedIn
 * @param {string} [message]
 */
export function signInForm(signedIn, message) {
  const input = h("input", { type: "password", id: "token", autocomplete: "current-password" });
  const wrong = complaint();
  const form = h(
    "form",
    { class: "card sign-in" },
    h("h2", {}, t("signIn")),
    field(t("token"), input),
    wrong.element,
    h("button", { class: "primary" }, t("signIn")),
    h("p", { class: "hint" }, t("tokenHint")),
  );
  if (message) wrong.show(message, input);

  onSubmit(form, async () => {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token)) return wrong.show(t("wrongToken"), input); // no header could carry it
    try {
      await api.status(token);
    } catch (error) {
      if (!(error instanceof ApiError) || !error.wrongToken) return wrong.show(t("unreachable"));
      return wrong.show(t(error.status === 429 ? "manyWrongTokens" : "wrongToken"), input);
    }
    session.token = token;
    signedIn();
  });
  return form;
}
