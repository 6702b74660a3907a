// slowmode's browser script: one request per press, and a countdown under the form.
// It is served without its comments, which must be JSDoc or whole lines.
(() => {
  "use strict";
  if (Object.hasOwn(window, "slowmode")) return;

  /** @typedef {HTMLButtonElement | HTMLInputElement} Button */
  /**
   * @typedef {object} Wait
   * @property {number} until the deadline, by Date.now()
   * @property {string[]} parts the message is these, joined by the seconds left
   * @property {string} [code]
   * @property {string} [rule]
   */
  /** @typedef {Wait & {pressed: number, drafts: string[]}} SavedWait */
  /**
   * What a busy form is doing: waiting if it has `wait`, else sending.
   * @typedef {object} State
   * @property {number} until when the form is free again, whatever happens
   * @property {Button} [button] the pressed button, while it is disabled
   * @property {() => void} unlock gives the button back
   * @property {Wait} [wait]
   * @property {HTMLElement} [message]
   * @property {{content: string, response: Promise<Response>}} [request] of slowmode.fetch
   * @property {boolean} [submitted] the browser is navigating
   */

  // How long the guard may take to say whether to wait.
  const ASK_MS = 2000;
  // A page cannot tell a slow answer from a download or a 204, not even by the Navigation API.
  // So the form is freed by time, and the same content is sent again only if the visitor confirms it.
  const SUBMIT_MS = 8000;
  // The slowest upload that is waited for.
  const BYTES_PER_MS = 50;
  const FETCH_MS = 20000;
  const LONG_MS = 60000;

  /** @type {Record<string, [sending: string, wait: string, unit: string, resend: string]>} */
  const WORDS = {
    en: ["Sending…", "Wait", "s", "Already sent. Send again?"],
    ja: ["送信中…", "あと", "秒", "送信済みです。再送信しますか？"],
    th: ["กำลังส่ง…", "รออีก", "วินาที", "ส่งแล้ว ส่งอีกหรือไม่"],
  };

  /** @type {Map<HTMLFormElement, State>} */
  const states = new Map();
  /** @type {Record<string, SavedWait>} */
  let saved = {};
  /** @type {Button | undefined} */
  let lastButton;
  /** @type {WeakMap<HTMLFormElement, string>} what each form has sent, until an answer is seen */
  let inDoubt = new WeakMap();
  // The forms that have used slowmode.fetch.
  const scripted = new WeakSet();
  // True while this script itself submits a form.
  let passing = false;

  /**
   * Reads a form's own property, which a field named "action", "id" or "elements" would hide.
   * @template {keyof HTMLFormElement} K
   * @param {HTMLFormElement} form
   * @param {K} name
   * @returns {HTMLFormElement[K]}
   */
  const own = (form, name) => Reflect.get(HTMLFormElement.prototype, name, form);

  /** @param {HTMLFormElement} form @param {string} selector */
  const controls = (form, selector) =>
    /** @type {HTMLInputElement[]} */ ([...own(form, "elements")].filter((c) => c.matches(selector)));

  const SUBMIT = "button:not([type=button],[type=reset]),input[type=submit]";
  // A line with an autocomplete attribute may hold a secret: a card's number, or a password that is shown.
  const DRAFT = "textarea,input:is([type=text],:not([type])):not([autocomplete])";
  const allForms = () => [...document.querySelectorAll("form")];

  /**
   * Names a form by its page, so that a draft never turns up in another thread's form.
   * @param {HTMLFormElement} form
   */
  const formKey = (form) => location.href.split("#")[0] + "#" + (own(form, "id") || allForms().indexOf(form));

  /** @param {HTMLFormElement} form */
  const words = (form) => WORDS[form.closest("[lang]")?.getAttribute("lang")?.toLowerCase().split(/[-_]/)[0] ?? ""] ?? WORDS.en;

  /** @param {HTMLFormElement} form @param {string} name @param {object} [detail] */
  const emit = (form, name, detail) => form.dispatchEvent(new CustomEvent("slowmode:" + name, { bubbles: true, detail }));

  /** @param {HTMLFormElement} form @param {Button | undefined} button */
  const indexOf = (form, button) => controls(form, SUBMIT).findIndex((c) => c === button);

  /** @param {HTMLFormElement} form @param {Button | undefined} button */
  const contentOf = (form, button = controls(form, SUBMIT)[0]) =>
    [indexOf(form, button), [...new FormData(form)].map(([, value]) => (typeof value === "string" ? value : value.size))].join();

  /** @param {{until: number}} deadline */
  const secondsLeft = ({ until }) => Math.ceil((until - Date.now()) / 1000);

  // Waits are kept in sessionStorage, to outlive a reload. Storage may be full or forbidden.

  /** @param {HTMLFormElement} form @param {SavedWait} [wait] */
  function save(form, wait) {
    if (wait) saved[formKey(form)] = wait;
    else delete saved[formKey(form)];
    for (const key in saved) if (secondsLeft(saved[key]) < 1) delete saved[key];
    try {
      sessionStorage.slowmode = JSON.stringify(saved);
    } catch {
      // The countdown then lasts as long as the page.
    }
  }

  function load() {
    try {
      saved = JSON.parse(sessionStorage.slowmode ?? "{}");
    } catch {
      // As above.
    }
    resume();
  }

  function resume() {
    if (!Object.keys(saved).length || document.readyState === "loading") return;
    for (const form of allForms()) {
      const wait = saved[formKey(form)];
      if (!wait || states.has(form) || secondsLeft(wait) < 1) continue;
      controls(form, DRAFT).forEach((area, i) => (area.value ||= wait.drafts[i] ?? ""));
      countDown(form, controls(form, SUBMIT)[wait.pressed], wait);
    }
  }

  // A form's states.

  /**
   * @param {HTMLFormElement} form
   * @param {Button | undefined} button
   * @param {number} until
   * @param {Wait} [wait]
   */
  function hold(form, button, until, wait) {
    const focused = document.activeElement === button;
    const previous = states.get(form);
    const sameButton = button && previous?.button === button;
    if (!sameButton) previous?.unlock();
    previous?.message?.remove();
    const label = button?.getAttribute("value") ?? null;
    const children = [...(button?.childNodes ?? [])];
    // Firefox would keep the button disabled through a reload.
    button?.setAttribute("autocomplete", "off");
    const unlock = () => {
      if (!button) return;
      button.disabled = false;
      if (!(button instanceof HTMLInputElement)) button.replaceChildren(...children);
      else if (label === null) button.removeAttribute("value");
      else button.value = label;
      if (focused && document.activeElement === document.body) button.focus({ preventScroll: true });
    };
    /** @type {State} */
    const state = { until, button, wait, unlock: sameButton ? previous.unlock : unlock };
    states.set(form, state);
    if (wait) {
      state.message = document.createElement("div");
      state.message.className = "slowmode-message";
      state.message.setAttribute("role", "alert");
    }
    const tick = () => {
      if (states.get(form) !== state) return;
      if (secondsLeft(state) < 1) return release(form);
      paint(form, state);
      setTimeout(tick, 200);
    };
    paint(form, state);
    // At once, too: it undoes a page's `finally { button.disabled = false }`.
    setTimeout(tick);
    return state;
  }

  /** @param {HTMLFormElement} form @param {State} state */
  function paint(form, { button, wait, message }) {
    const [sending, waiting, unit] = words(form);
    let label = sending;
    if (wait && message) {
      const left = secondsLeft(wait);
      const clock = [Math.floor(left / 3600), Math.floor(left / 60) % 60, left % 60].map((n) => String(n).padStart(2, "0"));
      const time = left > 60 ? clock.join(":").replace(/^[0:]+/, "") : `${left} ${unit}`;
      label = `${waiting} ${time}`;
      let text = wait.parts.join(String(left));
      if (wait.parts.length < 2 && wait.code !== "BLOCKED") text = text ? `${text} (${time})` : label;
      if (message.textContent !== text) {
        // An alert is read out at each change, a timer is not.
        if (message.textContent) message.setAttribute("role", "timer");
        message.textContent = text;
      }
    }
    if (!button) return;
    button.disabled = true;
    if (button instanceof HTMLInputElement) button.value = label;
    else if (button.textContent !== label) button.textContent = label;
  }

  /** @param {HTMLFormElement} form */
  function release(form) {
    const state = states.get(form);
    if (!state) return;
    states.delete(form);
    state.unlock();
    state.message?.remove();
    // A form that the page has replaced leaves its wait to its successor.
    if (state.wait && form.isConnected) save(form);
    emit(form, "ready");
  }

  /** @param {HTMLFormElement} form @param {Button | undefined} button @param {Wait} wait */
  function countDown(form, button, wait) {
    const message = /** @type {HTMLElement} */ (hold(form, button, wait.until, wait).message);
    own(form, "after").call(form, message);
    save(form, { ...wait, pressed: indexOf(form, button), drafts: drafts(form) });
    emit(form, "wait", { code: wait.code, rule: wait.rule, seconds: secondsLeft(wait), message: message.textContent });
    return message;
  }

  /** @param {HTMLFormElement} form */
  const drafts = (form) => controls(form, DRAFT).map((area) => area.value);

  /** @param {HTMLFormElement} form @param {Button | undefined} button @param {Wait} wait */
  const refuse = (form, button, wait) => countDown(form, button, wait).scrollIntoView({ block: "nearest" });

  /**
   * Reads the wait, if any, from an answer.
   * @param {Response} response
   * @param {{remaining_seconds?: number, message?: unknown, code?: string, rule?: string}} body
   * @returns {Wait | undefined}
   */
  function waitIn({ headers }, { remaining_seconds, message, code, rule }) {
    const seconds = Number(remaining_seconds ?? headers.get("Retry-After"));
    if (!(seconds > 0)) return;
    const text = typeof message === "string" ? message : "";
    // If the message has numbers of its own, the guard says where the seconds stand.
    let at = 0;
    const parts =
      headers.get("Slowmode-Message-Parts")?.split(",").map((length) => {
        const part = text.slice(at, at + Number(length));
        at += part.length + String(seconds).length;
        return part;
      }) ?? text.split(RegExp(`(?<!\\d)${seconds}(?!\\d)`));
    return { until: Date.now() + seconds * 1000, parts, code, rule };
  }

  // Forms that the browser submits.

  /**
   * Asks the guard whether this submission would be refused. It sends only the fields that the guard names.
   * @param {HTMLFormElement} form
   * @param {URL} action
   * @param {string} method
   * @param {[string, string][]} fields
   */
  async function ask(form, action, method, fields) {
    if (method === "get") action.search = String(new URLSearchParams(fields));
    const typed = controls(form, "textarea,[type=password]").map((c) => c.name);
    /** @param {string} name */
    const stem = (name) => name.toLowerCase().split(/[[.]/)[0];
    const signal = AbortSignal.timeout(ASK_MS);
    /** @type {[string, string][]} */
    let sent = [];
    for (;;) {
      const query = new URLSearchParams({ method: method.toUpperCase(), url: action.pathname + action.search });
      if (sent.length) query.set("form", String(new URLSearchParams(sent)));
      const response = await fetch(action.origin + "/.slowmode/wait?" + query, { signal, credentials: "include" });
      const body = await response.json();
      const named = (body.fields ?? []).map(stem);
      const more = fields.filter((f) => named.includes(stem(f[0])) && !typed.includes(f[0]) && !sent.includes(f));
      const wait = response.ok ? waitIn(response, body) : undefined;
      if (wait || !more.length) return wait;
      sent = [...sent, ...more];
    }
  }

  /** @param {HTMLFormElement} form @param {Button | undefined} submitter @param {string} method */
  async function submit(form, submitter, method) {
    const action = new URL(submitter?.hasAttribute("formaction") ? submitter.formAction : own(form, "action"));
    /** @type {[string, string][]} */
    const fields = [];
    let timeout = SUBMIT_MS;
    for (const [name, value] of new FormData(form, submitter)) {
      if (typeof value === "string") fields.push([name, value]);
      else timeout += value.size / BYTES_PER_MS;
    }
    const button = submitter ?? controls(form, SUBMIT)[0];
    const state = hold(form, button, Infinity);
    emit(form, "sending");
    const wait = await ask(form, action, method, fields).catch(() => undefined);
    if (states.get(form) !== state) return;
    if (wait) return refuse(form, button, wait);

    // The button is itself for this instant, so that its name, value and formaction count.
    state.unlock();
    passing = true;
    own(form, "requestSubmit").call(form, submitter?.form === form ? submitter : null);
    // No submit event: the form has become invalid, or has left the page.
    state.submitted = !passing;
    passing = false;
    if (!state.submitted) return release(form);
    state.until = Date.now() + timeout;
    inDoubt.set(form, contentOf(form, button));
    paint(form, state);
  }

  /** @param {SubmitEvent} event */
  function onSubmit(event) {
    const form = event.target;
    if (!(form instanceof HTMLFormElement)) return;
    if (passing) {
      // The page's handlers have seen this press already.
      passing = false;
      return event.stopImmediatePropagation();
    }
    const submitter = /** @type {Button | null} */ (event.submitter) ?? undefined;
    const state = states.get(form);
    // A countdown holds back only its own button: Preview still works while Save waits.
    const held = state && (!state.wait || (state.button && state.button === (submitter ?? state.button)));
    if (held || (inDoubt.has(form) && inDoubt.get(form) === contentOf(form, submitter) && !confirm(words(form)[3]))) {
      event.preventDefault();
      return event.stopImmediatePropagation();
    }
    lastButton = submitter;
    const method = submitter?.formMethod || own(form, "method");
    if (!form.hasAttribute("data-slowmode") || method === "dialog") return;

    // Act after the page's last handler, wherever the event stops.
    const done = new AbortController();
    setTimeout(() => done.abort());
    /** @param {Event} seen */
    const afterPage = (seen) => {
      if (seen !== event || event.defaultPrevented || !(event.cancelBubble || event.currentTarget === window)) return;
      event.preventDefault();
      submit(form, submitter, method);
    };
    for (const node of event.composedPath()) node.addEventListener("submit", afterPage, { signal: done.signal });
  }

  // Pages that post by script.

  /**
   * Like fetch, and minds the form's button and countdown.
   * @param {HTMLFormElement} form
   * @param {RequestInfo | URL} input
   * @param {RequestInit} [init]
   * @returns {Promise<Response>}
   */
  async function fetchForm(form, input, init) {
    const content = [input instanceof Request ? input.url : input, init?.body instanceof FormData ? [...init.body] : init?.body].join();
    scripted.add(form);
    const pending = states.get(form)?.request;
    if (pending?.content === content) return (await pending.response).clone();

    const button = states.get(form)?.button ?? (lastButton?.form === form ? lastButton : controls(form, SUBMIT)[0]);
    const state = hold(form, button, Date.now() + FETCH_MS);
    state.request = { content, response: fetch(input, init) };
    inDoubt.set(form, contentOf(form, button));
    emit(form, "sending");
    try {
      const response = await state.request.response;
      const body = response.status === 429 && ((await response.clone().json().catch(() => null)) ?? {});
      const wait = body && waitIn(response, body);
      if (wait) refuse(form, button, wait);
      return response;
    } finally {
      inDoubt.delete(form);
      if (states.get(form) === state) release(form);
    }
  }

  addEventListener("submit", onSubmit, true);

  // A quick answer can arrive between the two clicks of a double click, or two repeats of a held Enter.
  /** @param {Event} event @param {string} selector */
  function onRepeat(event, selector) {
    const control = /** @type {Button | null} */ (event.target instanceof Element ? event.target.closest(selector) : null);
    if (control?.form && (control.form.hasAttribute("data-slowmode") || scripted.has(control.form))) event.preventDefault();
  }
  addEventListener("click", (event) => event.detail > 1 && onRepeat(event, SUBMIT), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && onRepeat(event, "button,input"), true);

  addEventListener("input", (event) => {
    const form = /** @type {HTMLInputElement} */ (event.target).form;
    const state = form && states.get(form);
    if (!state) return;
    if (state.submitted || state.wait?.code === "DUPLICATE") return release(form);
    const wait = state.wait && saved[formKey(form)];
    if (!wait) return;
    // A long wait may be for this text alone, such as an e-mail address. The next press finds out.
    if (wait.until - Date.now() > LONG_MS) {
      state.unlock();
      state.unlock = () => {};
      state.button = undefined;
    }
    save(form, { ...wait, drafts: drafts(form) });
  }, true);

  // Back shows the page as it was left: in the midst of sending.
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    inDoubt = new WeakMap();
    for (const [form, state] of states) if (!state.wait) release(form);
    load();
  });

  document.addEventListener("DOMContentLoaded", resume);
  new MutationObserver(resume).observe(document, { childList: true, subtree: true });
  Object.assign(window, { slowmode: { fetch: fetchForm } });
  load();

  // A constructed sheet needs no exception in a content policy, and any class selector outranks it.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("div:where(.slowmode-message){color:var(--slowmode-color,#d32f2f);margin:.5em 0;font-variant-numeric:tabular-nums}");
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
})();
