// A browser restores the page's own scrolling after Back, but not that of the board's columns.

import { all } from "./dom.js";

const scrollers = () => all("#columns, .column ol");
const key = () => `places ${location.search}`;

if (scrollers().length) {
  try {
    const [{ type }] = performance.getEntriesByType("navigation");
    const places = type === "navigate" ? [] : JSON.parse(sessionStorage.getItem(key()) ?? "[]");
    scrollers().forEach((it, at) => places[at] && it.scrollTo(...places[at]));
    addEventListener("pagehide", () => {
      sessionStorage.setItem(key(), JSON.stringify(scrollers().map((it) => [it.scrollLeft, it.scrollTop])));
    });
  } catch {
    // The store is switched off.
  }
}
