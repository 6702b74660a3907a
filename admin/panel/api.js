// The admin API, as openapi.yaml describes it.

import { session } from "./session.js";

/**
 * @typedef {{limit: string, count: number, window_seconds: number, mode: string}} Setting
 * @typedef {Setting & {name: string, match: string[], by: string[], configured: Setting, overridden: boolean, until?: string}} Rule
 * @typedef {{name: string, last_minute: Outcomes<number>, last_hour: Outcomes<number>, series?: Outcomes<number[]>}} RuleActivity
 * @typedef {{end: string, step_seconds: number, rules: RuleActivity[]}} Activity
 * @typedef {{time: string, code: string, rule?: string, address?: string, user?: string, id?: string, count: number, observed: boolean}} Refused
 * @typedef {{address: string, ban: boolean, since: string, until?: string}} Block
 * @typedef {{time: string, from: string, action: "override" | "clear" | "reset" | "block" | "unblock", subject: string, before?: string, after?: string, until?: string}} Change
 * @typedef {object} Status
 * @property {string} instance
 * @property {{kind: string, up: boolean, since: string, error?: string, on_store_error: "local" | "allow" | "refuse"}} store
 * @property {{bytes: number, max_bytes: number, evictions: number}} memory
 * @property {{peer: string, remedy: string}} [proxy]
 */

/**
 * @template T
 * @typedef {{admitted: T, refused: T, would_refuse: T}} Outcomes
 */

/** A call that failed. Its status is 0 if no answer came from slowmode. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, field?: string, message?: string}} [answer]
   */
  constructor(status, answer = {}) {
    super(answer.message);
    this.status = status;
    this.code = answer.code;
    this.field = answer.field;
  }

  get wrongToken() {
    return [401, 429].includes(this.status) || this.code === "FORBIDDEN";
  }
}

const TIMEOUT_MS = 10_000;

/**
 * @param {string} method
 * @param {string} path relative, so that the panel works under any prefix
 * @param {object} [body]
 * @param {string} [token]
 */
async function call(method, path, body, token = session.token) {
  let response, answer;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    answer = await response.json();
  } catch {
    throw new ApiError(0);
  }
  if (!response.ok) throw new ApiError(response.status, answer);
  return answer;
}

const segment = encodeURIComponent;

export const api = {
  /** @type {(token?: string) => Promise<Status>} */
  status: (token) => call("GET", "status", undefined, token),
  /** @type {() => Promise<{rules: Rule[]}>} */
  rules: () => call("GET", "rules"),
  /** @type {(name: string, change: {limit?: string, mode?: string, for?: string}) => Promise<Rule>} */
  override: (name, change) => call("PATCH", `rules/${segment(name)}`, change),
  /** @type {(name: string) => Promise<Rule>} */
  clearOverride: (name) => call("DELETE", `rules/${segment(name)}/override`),
  /** @type {(series: string[]) => Promise<Activity>} */
  activity: (series) => call("GET", `activity?${new URLSearchParams(series.map((name) => ["series", name]))}`),
  /** @type {() => Promise<{top: Refused[], latest: Refused[]}>} */
  refusals: () => call("GET", "refusals"),
  /** @type {(client: Refused) => Promise<unknown>} */
  reset: ({ rule, id }) => call("POST", "reset", { rule, id }),
  /** @type {(search: string, offset: number, limit: number) => Promise<{blocks: Block[], total: number}>} */
  blocks: (search, offset, limit) => call("GET", `blocks?search=${segment(search)}&offset=${offset}&limit=${limit}`),
  /** @type {(address: string, lasting?: string) => Promise<Block>} */
  block: (address, lasting) => call("POST", "blocks", { address, for: lasting }),
  /** @type {(address: string) => Promise<unknown>} */
  unblock: (address) => call("DELETE", `blocks/${segment(address)}`),
  /** @type {() => Promise<{changes: Change[]}>} */
  changes: () => call("GET", "changes"),
};
