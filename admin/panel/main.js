// Starts the panel: the sign-in form, or the frame around the page that the address names.

import { ApiError, api } from "./api.js";
import { blocksPage } from "./blocks.js";
import { changesPage } from "./changes.js";
import { button, fill, h, select } from "./dom.js";
import { chooseLanguage, language, languages, t } from "./language.js";
import { watch } from "./live.js";
import { statusNotices, unreachableNotice } from "./notices.js";
import { overviewPage } from "./overview.js";
import { refusalsPage } from "./refusals.js";
import { session, takeLinkedToken } from "./session.js";
import { signInForm } from "./sign-in.js";
import { toasts } from "./toast.js";

/** @param {string} [message] why the operator must sign in again */
function start(message) {
  document.documentElement.lang = language;
  document.title = "slowmode";
  if (session.token) return showPanel();
  watch(undefined);
  onhashchange = () => takeLinkedToken() && start();
  document.body.replaceChildren(topBar(), h("main", { class: "entrance" }, signInForm(start, message)));
  document.querySelector("input")?.focus();
}

/** @param {string} [message] */
function signOut(message) {
  session.token = "";
  start(message);
}

/** @param {HTMLElement} [navigation] */
function topBar(navigation) {
  const choice = select("language", Object.entries(languages).map(([tag, texts]) => [tag, texts.languageName]));
  choice.value = language;
  choice.ariaLabel = t("language");
  choice.addEventListener("change", () => {
    chooseLanguage(choice.value);
    start();
    document.querySelector("select")?.focus();
  });
  const brand = h("h1", {}, h("img", { src: "panel/icon.svg", alt: "" }), "slowmode");
  const leave = navigation && button(t("signOut"), () => signOut(), { class: "quiet", name: "sign-out" });
  return h("header", { class: "top" }, h("div", {}, brand, navigation, h("div", { class: "tools" }, choice, leave)));
}

function showPanel() {
  /** @type {(title: string, hash: string, page: import("./live.js").Page) => {link: HTMLAnchorElement, page: typeof page}} */
  const tab = (title, hash, page) => ({ link: h("a", { href: hash }, title), page });
  // The pages outlive a visit to another, and so does what was typed on them.
  const tabs = [
    tab(t("overview"), "#overview", overviewPage()),
    tab(t("refusals"), "#refusals", refusalsPage()),
    tab(t("blocks"), "#blocks", blocksPage()),
    tab(t("changes"), "#changes", changesPage()),
  ];
  const notices = h("div", { class: "notices", role: "status" });
  const main = h("main");
  const footer = h("footer");
  document.body.replaceChildren(topBar(h("nav", {}, ...tabs.map(({ link }) => link))), notices, main, footer, toasts);

  function open() {
    const { link, page } = tabs.find(({ link }) => link.hash === location.hash) ?? tabs[0];
    for (const other of tabs) other.link.ariaCurrent = other.link === link ? "page" : null;
    document.title = `${link.textContent} · slowmode`;
    watch({
      async load() {
        const [status, show] = await Promise.all([api.status(), page.load()]);
        return () => {
          fill(notices, ...statusNotices(status));
          fill(footer, t(status.store.kind === "memory" ? "footerAlone" : "footerShared", { instance: status.instance }));
          if (main.firstChild !== page.element) main.replaceChildren(page.element);
          main.classList.remove("stale");
          show(status);
        };
      },
      fail(error) {
        if (!(error instanceof ApiError)) throw error;
        if (error.wrongToken) return signOut(t("wrongToken"));
        fill(notices, unreachableNotice());
        main.classList.add("stale");
      },
    });
  }
  onhashchange = () => (takeLinkedToken() ? start() : open());
  open();
}

takeLinkedToken();
start();
