// A press acts on what was read, so no update may change what lies under the pointer.

import { all, morph } from "./dom.js";

// How long a form that has slid under the pointer takes no press.
const SETTLING_MS = 1000;
let pointer = null;

addEventListener("pointermove", ({ clientX, clientY }) => (pointer = [clientX, clientY]));
addEventListener("pointerdown", ({ clientX, clientY }) => (pointer = [clientX, clientY]));

const formUnderPointer = () => pointer && document.elementFromPoint(...pointer)?.closest("main form.act");

// Runs `change`, and scrolls so that the form under the pointer stays there, if it can.
export function holdingStill(change) {
  const before = formUnderPointer();
  const top = before?.getBoundingClientRect().top;
  change();
  if (before?.isConnected) scrollBy(0, before.getBoundingClientRect().top - top);
  const after = formUnderPointer();
  if (!after || after === before || after.contains(document.activeElement)) return;
  after.inert = true;
  setTimeout(() => (after.inert = false), SETTLING_MS);
}

// In a list of decisions, what is settled stays in its place, and what is new goes to the end.
export function updateSteadily(list, page) {
  const fresh = new Map(all("[data-item]", page).map((item) => [item.id, item]));
  for (const item of all("[data-item]", list)) {
    if (fresh.has(item.id)) morph(item, fresh.get(item.id));
    else if (!item.matches(".settled")) retire(item);
    fresh.delete(item.id);
  }
  list.querySelector("#arrivals").append(...fresh.values());
  for (const total of all("h2 .total[id]", list)) {
    total.textContent = page.getElementById(total.id)?.textContent ?? "0";
  }
}

function retire(item) {
  item.classList.add("settled");
  for (const button of all("button", item)) button.disabled = true;
}
