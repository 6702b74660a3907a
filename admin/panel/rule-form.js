// Changes a rule in place. Live data never touches a form that is being edited.

import { ApiError, api } from "./api.js";
import { button, h, select } from "./dom.js";
import { complaint, explain, field, lastingSelect, onSubmit } from "./form.js";
import { settingInWords } from "./format.js";
import { t } from "./language.js";
import { limitFields } from "./limit-fields.js";
import { announce } from "./toast.js";

/** @typedef {import("./api.js").Rule} Rule */

/** @param {Rule} rule */
export function ruleForm(rule) {
  let inForce = rule;
  let shown = rule; // what the fields were filled from
  let lastingChosen = false;
  let edits = 0;

  const limit = limitFields(edited);
  const mode = select("mode", [["enforce", t("enforce")], ["observe", t("observe")]]);
  const lasting = lastingSelect(t("forGood"));
  const wrong = complaint();
  const save = h("button", { class: "primary", name: "save" }, t("save"));
  const cancel = button(t("cancel"), discard, { class: "quiet", name: "cancel" });
  const element = h(
    "form",
    {},
    ...limit.elements,
    wrong.element,
    h("div", { class: "row" }, field(t("mode"), mode), field(t("lasting"), lasting), h("div", { class: "commit" }, cancel, save)),
  );

  /** @param {ReturnType<typeof limit.read>} typed */
  const limitChanged = (typed) => "problem" in typed || typed.count !== shown.count || typed.window_seconds !== shown.window_seconds;
  const dirty = () => limitChanged(limit.read()) || mode.value !== shown.mode || (lastingChosen && shown.overridden);

  function edited() {
    edits++;
    wrong.clear();
    limit.markPreset();
    save.ariaDisabled = String(!dirty());
    cancel.hidden = !dirty();
  }

  function write() {
    shown = inForce;
    limit.write(shown);
    mode.value = shown.mode;
    edited();
  }

  function discard() {
    if (document.activeElement === cancel) save.focus();
    lastingChosen = false;
    write();
  }

  element.addEventListener("input", ({ target }) => {
    lastingChosen ||= target === lasting;
    edited();
  });
  element.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && discard());

  onSubmit(element, async () => {
    const typed = limit.read();
    if ("problem" in typed) return wrong.show(typed.problem, typed.input);
    if (!dirty()) return;
    // Only what was edited is sent, so that the rest of another operator's change stays.
    const text = typed.count ? `${typed.count} per ${typed.window_seconds}s` : "off";
    const editsSent = edits;
    try {
      inForce = await api.override(rule.name, {
        limit: limitChanged(typed) ? text : undefined,
        mode: mode.value === shown.mode ? undefined : mode.value,
        for: lasting.value || undefined,
      });
    } catch (error) {
      return wrong.show(explain(error), error instanceof ApiError && error.field === "limit" ? limit.first() : undefined);
    }
    shown = inForce;
    if (edits === editsSent) discard();
    else edited(); // the operator has typed on meanwhile
    announce(t("saved", { rule: rule.name, setting: settingInWords(inForce) }));
  });

  write();
  return {
    element,
    /** @param {Rule} next */
    follow(next) {
      inForce = next;
      const changed = next.limit !== shown.limit || next.mode !== shown.mode || next.overridden !== shown.overridden;
      if (changed && !dirty()) write();
    },
  };
}
