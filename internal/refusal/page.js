// The refusal page's countdown and buttons. The page is complete without them.
(() => {
  "use strict";

  /** @param {string} id */
  const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const again = document.querySelector("button#again");

  part("hint").hidden = true;
  part("actions").hidden = false;
  // A form with a target opens this page in a tab of its own; the text is in the other one.
  part("back").hidden = history.length < 2;
  part("back").addEventListener("click", () => history.back());

  // The browser still holds the request, so the page need not repeat any of its fields.
  again?.addEventListener("click", () => {
    again.toggleAttribute("disabled", true);
    location.reload();
    // The visitor may decline the browser's question about sending it again.
    setTimeout(() => again.removeAttribute("disabled"), 8000);
  });

  const total = Number(document.querySelector("main")?.dataset.seconds);
  const deadline = Date.now() + total * 1000;

  function tick() {
    const left = Math.max(0, Math.ceil((deadline - Date.now()) / 1000));
    const fields = [Math.floor(left / 3600), Math.floor(left / 60) % 60, left % 60];
    const clock = fields.map((n) => String(n).padStart(2, "0")).join(":");
    part("clock").textContent = clock.replace(/^[0:]+(?=\d)/, "");
    part("unit").hidden = left >= 60;
    part("dial").style.setProperty("--left", `${(100 * left) / total}%`);
    for (const seconds of part("message").children) seconds.textContent = String(left);
    if (left > 0) {
      setTimeout(tick, 200);
      return;
    }
    part("message").hidden = true;
    part("ready").textContent = part("ready").dataset.text ?? "";
    again?.removeAttribute("disabled");
  }
  if (total > 0) tick();
})();
