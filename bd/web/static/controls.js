// Filters, keys and forms. Every page also works without this.

import "./graph.js";
import { refresh, report } from "./live.js";

const TYPING_PAUSE_MS = 150;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

let filtering;
function filter(form) {
  clearTimeout(filtering);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", form.getAttribute("action") + (query.size ? `?${query}` : ""));
  refresh().catch(report);
}

addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-filter]")) return;
  clearTimeout(filtering);
  filtering = setTimeout(filter, target.type === "search" ? TYPING_PAUSE_MS : 0, target.form);
});

// A second click on a slow form would make a second issue or comment.
const sent = new Set();
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-filter]")) {
    event.preventDefault();
    filter(form);
  } else if (sent.has(form)) {
    event.preventDefault();
  } else {
    sent.add(form);
    event.submitter?.setAttribute("aria-busy", "true");
    setTimeout(() => sent.delete(form), 10_000);
  }
});
addEventListener("pageshow", () => sent.clear());

addEventListener("click", ({ target }) => {
  target.closest("[data-dismiss]")?.closest(".notice").remove();
  const asking = target.closest("#actions summary")?.parentElement;
  if (asking) setTimeout(() => asking.querySelector("[name=text]").focus());
});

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
    const buttons = target.form ? all("button", target.form) : [];
    if (key === "Enter" && hasModifier && buttons.length === 1) {
      event.preventDefault();
      buttons[0].click();
    }
    return;
  }
  if (hasModifier) return;
  const move = MOVES[(target.closest(".card") && ARROWS[key]) || key];
  const control = all("[data-key]").find((element) => element.dataset.key === key);
  // A stray key must not lead away from text that is not saved yet.
  const isDrafting = all("form[method=post] :is(textarea, input:not([type]))").some(
    (field) => field.value !== field.defaultValue,
  );
  if (move) move();
  else if (control?.matches("input, textarea")) control.focus();
  else if (control && !(isDrafting && control.matches("a"))) control.click();
  else return;
  event.preventDefault();
});
