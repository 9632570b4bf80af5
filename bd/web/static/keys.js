// Moving about by keyboard.

import { all } from "./dom.js";
import { isDrafting } from "./drafts.js";

function step(by) {
  const stops = all("[data-stop]", document.activeElement.closest(".column") ?? document);
  stops[stops.indexOf(document.activeElement) + by]?.focus();
}

function cross(by) {
  const columns = all(".column:has([data-stop])");
  const here = document.activeElement.closest(".column");
  const there = columns[columns.indexOf(here) + by];
  if (!there) return;
  const row = here ? all("[data-stop]", here).indexOf(document.activeElement) : 0;
  const stops = all("[data-stop]", there);
  (stops[row] ?? stops.at(-1)).focus();
}

const MOVES = { j: () => step(1), k: () => step(-1), l: () => cross(1), h: () => cross(-1) };
const ARROWS = { ArrowDown: "j", ArrowUp: "k", ArrowRight: "l", ArrowLeft: "h" };

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    // With a choice of buttons, as for a plan, a key must not choose.
    const buttons = target.form ? all("button:not([type=button])", target.form) : [];
    if (key === "Enter" && hasModifier && buttons.length === 1) {
      event.preventDefault();
      buttons[0].click();
    }
    return;
  }
  if (hasModifier) return;
  const move = MOVES[(target.closest(".card") && ARROWS[key]) || key];
  const control = all("[data-key]").find((element) => element.dataset.key === key);
  if (move) move();
  else if (control?.matches("input, textarea")) control.focus();
  // A stray key must not lead away from text that is not sent yet.
  else if (control && !(isDrafting() && control.matches("a"))) control.click();
  else return;
  event.preventDefault();
});

// On a phone the columns snap, and would snap back from a card that is only just in view.
addEventListener("focusin", ({ target }) => {
  if (!target.matches(".column :focus-visible")) return;
  target.closest(".column").scrollIntoView({ block: "nearest", inline: "start" });
  target.scrollIntoView({ block: "nearest" });
});
