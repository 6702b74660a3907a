// The operator's language, and the panel's texts in it.

import { en } from "./lang/en.js";
import { ja } from "./lang/ja.js";
import { th } from "./lang/th.js";

const KEY = "slowmode.language";

/** @type {Record<string, typeof en>} */
export const languages = { en, ja, th };

const wished = [localStorage.getItem(KEY) ?? "", ...navigator.languages].map((tag) => tag.split("-")[0]);

export let language = wished.find((tag) => Object.hasOwn(languages, tag)) ?? "en";

/** @param {string} tag */
export function chooseLanguage(tag) {
  language = tag;
  localStorage.setItem(KEY, tag);
}

/**
 * Returns a text, with each "{name}" in it replaced by its value.
 * @param {keyof typeof en} key
 * @param {Record<string, string>} [values]
 */
export const t = (key, values = {}) => languages[language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
