import { byId } from "./dom.js";

/** @param {{sent: number, refused: number, stored: number, total: number, thread: string}} tally */
function show(tally) {
  for (const name of /** @type {const} */ (["sent", "refused", "stored"])) {
    byId(name).textContent = tally[name].toLocaleString("en");
  }
  byId("progress").setAttribute("value", String(tally.sent / tally.total));
  byId("thread").setAttribute("href", tally.thread);
  byId("thread").hidden = false;
}

// The answer is a line of JSON for each burst.
async function flood() {
  const response = await fetch("/demo/flood", { method: "POST" });
  if (!response.ok || !response.body) return response.text();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) return "The flood is over.";
    const lines = (unread + value).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines) show(JSON.parse(line));
  }
}

byId("start").addEventListener("click", async () => {
  byId("start").toggleAttribute("disabled", true);
  byId("outcome").textContent = "";
  byId("outcome").textContent = await flood().catch(() => "The demo does not answer. Is it still running?");
  byId("start").removeAttribute("disabled");
});
