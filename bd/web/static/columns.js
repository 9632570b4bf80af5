// A browser restores the page's own scrolling after Back, but not that of the board's columns.

import { all } from "./dom.js";

const scrollers = () => all("#columns, .column ol");

function restore() {
  const [{ type }] = performance.getEntriesByType("navigation");
  const places = type === "navigate" ? [] : (history.state?.places ?? []);
  scrollers().forEach((it, at) => places[at] && it.scrollTo(...places[at]));
}

let pause;
function remember() {
  clearTimeout(pause);
  history.replaceState({ places: scrollers().map((it) => [it.scrollLeft, it.scrollTop]) }, "");
}

if (scrollers().length) {
  restore();
  addEventListener("click", remember);
  addEventListener("scroll", () => (clearTimeout(pause), (pause = setTimeout(remember, 150))), true);
}
