// Keeps the open page fresh.

const INTERVAL_MS = 2000;

/**
 * A page of the panel. load fetches its data and returns the step that shows it,
 * so that an answer that came too late can be dropped.
 * @typedef {{element: HTMLElement, load: () => Promise<(status: import("./api.js").Status) => void>}} Page
 * @typedef {{load: () => Promise<() => void>, fail: (error: unknown) => void}} Watcher
 */

/** @type {Watcher | undefined} */
let watcher;
let round = 0;
let timer = 0;

/** @param {Watcher | undefined} next */
export function watch(next) {
  watcher = next;
  void refresh();
}

/** Loads at once. Whatever was on its way may predate a change, and is not shown. */
export async function refresh() {
  const mine = ++round;
  const current = watcher;
  clearTimeout(timer);
  if (!current) return;
  const show = await current.load().catch((error) => () => current.fail(error));
  if (mine !== round) return;
  timer = setTimeout(() => document.hidden || refresh(), INTERVAL_MS);
  show();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
