import { byId, element } from "./dom.js";

/** @typedef {{id: number, name: string}} Category */
/** @typedef {{id: number, title: string, category: string, done: boolean}} Task */

/** @type {{fetch(form: HTMLFormElement, url: string, init: RequestInit): Promise<Response>}} */
const slowmode = Reflect.get(window, "slowmode");

/** @param {string} action @param {number} [id] */
async function act(action, id) {
  await fetch(`/api.php?action=${action}`, { method: "POST", body: new URLSearchParams({ id: String(id ?? "") }) });
  await refresh();
}

/** @param {string} action @param {number} id @param {string} name */
const deleteButton = (action, id, name) =>
  element("button", { className: "quiet", ariaLabel: `Delete ${name}`, onclick: () => act(action, id) }, "✕");

/** @param {Category} category */
const categoryItem = ({ id, name }) => element("li", { className: "tag" }, name, deleteButton("delete_category", id, name));

/** @param {Task} task */
function taskItem({ id, title, category, done }) {
  const box = element("input", { type: "checkbox", checked: done, onchange: () => act("toggle_task", id) });
  return element(
    "li",
    {},
    element("label", { className: "grow" }, box, title),
    element("span", { className: "tag", hidden: !category }, category),
    deleteButton("delete_task", id, title),
  );
}

async function refresh() {
  const response = await fetch("/api.php?action=list");
  /** @type {{user?: {username: string}, categories?: Category[], tasks?: Task[]}} */
  const { user, categories = [], tasks = [] } = await response.json();
  byId("guest").hidden = Boolean(user);
  byId("member").hidden = !user;
  byId("username").textContent = user?.username ?? "";
  byId("categories").replaceChildren(...categories.map(categoryItem));
  byId("tasks").replaceChildren(...tasks.map(taskItem));
  byId("category").replaceChildren(new Option("No category", ""), ...categories.map((c) => new Option(c.name, String(c.id))));
}

/** @param {HTMLFormElement} form @returns {Promise<string>} what went wrong, if anything */
async function send(form) {
  const response = await slowmode.fetch(form, form.action, { method: "POST", body: new FormData(form) });
  if (response.status === 429) return ""; // the countdown is showing
  if (!response.ok) return (await response.json()).error;
  form.reset();
  await refresh();
  return "";
}

for (const form of document.forms) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
    output.textContent = await send(form).catch(() => "The demo does not answer. Is it still running?");
  });
}
byId("logout").addEventListener("click", () => act("logout"));
refresh();
