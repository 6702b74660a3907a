// One rule on the overview: its limit in words, its chart, and its form.

import { api } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, fill, h } from "./dom.js";
import { limitInWords, settingInWords, time } from "./format.js";
import { t } from "./language.js";
import { ruleForm } from "./rule-form.js";
import { report } from "./toast.js";

/** @typedef {import("./api.js").Rule} Rule */

/** @param {string} part of a key, such as "ip" or "field:email" */
function partInWords(part) {
  const [kind, ...name] = part.split(":");
  const known = /** @type {const} */ (["ip", "network", "user", "path", "all", "field", "header", "cookie", "text", "custom"]);
  const found = known.find((each) => each === kind.trim().toLowerCase());
  return found ? t(`by_${found}`, { name: name.join(":") }) : part;
}

/**
 * @param {Rule} rule
 * @param {import("./api.js").Outcomes<number>} [lastMinute]
 */
function stateBadge(rule, lastMinute) {
  if (rule.count === 0) return badge("plain", t("off"));
  if (rule.mode === "observe") return badge("warn", t("observing"));
  return lastMinute?.refused ? badge("bad", t("refusing")) : badge("good", t("enforcing"));
}

/** @param {Rule} first */
export function ruleCard(first) {
  const { name } = first;
  const state = h("span");
  const words = h("p", { class: "limit" });
  const patterns = h("p", { class: "patterns" });
  const overrideText = h("span");
  const restore = button(t("restore"), () => report(api.clearOverride(name), t("restored", { rule: name })), { name: "restore" });
  const override = h("div", { class: "override" }, overrideText, restore);
  const graph = chart();
  const form = ruleForm(first);
  const title = h("header", {}, h("h3", {}, name), state);
  const element = h("article", { class: "card rule", "data-rule": name, "aria-label": name, tabindex: "-1" });
  element.append(title, words, patterns, graph.element, form.element, override);

  return {
    element,
    /**
     * @param {Rule} rule
     * @param {import("./api.js").Activity} activity
     */
    show(rule, activity) {
      const own = activity.rules.find((each) => each.name === name);
      fill(state, stateBadge(rule, own?.last_minute));
      fill(words, h("b", {}, limitInWords(rule)), " ", rule.count > 0 && rule.by.map(partInWords).join(" + "));
      patterns.title = rule.match.join("\n");
      fill(patterns, rule.match.length > 0 ? h("code", {}, rule.match.join(" · ")) : t("noPattern"));
      if (own) graph.draw(own, activity);
      form.follow(rule);

      if (!rule.overridden && document.activeElement === restore) element.focus({ preventScroll: true });
      override.hidden = !rule.overridden;
      const since = rule.until ? t("overriddenUntil", { time: time(rule.until) }) : t("overridden");
      fill(overrideText, h("strong", {}, since), " ", t("fileSays", { setting: settingInWords(rule.configured) }));
    },
  };
}
