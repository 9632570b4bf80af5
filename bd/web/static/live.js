// Keeps the page level with the ledger.

import { keepingFocus, morph } from "./dom.js";
import { restore } from "./drafts.js";
import { holdingStill, updateSteadily } from "./steady.js";

const POLL_MS = 700;
// A hidden tab shows only its title, which has the count of what needs a person.
const HIDDEN_POLL_MS = 10_000;
// A job's step and its log change without a commit.
const LIVE_MS = 2000;
let latest = 0;
let shownAt = Date.now();

export async function pageOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // An error page has no version. What is on screen stays, since it may hold typed text.
  if (page.body.dataset.version) return page;
  throw new Error((page.querySelector("h1") ?? page.body).textContent.trim().replace(/\.$/, ""));
}

const update = (page, id) => morph(document.getElementById(id), page.getElementById(id));

// `sent` is a form that has done its work, and may leave the page.
export function show(page, sent) {
  latest += 1;
  shownAt = Date.now();
  document.title = page.title;
  document.body.dataset.version = page.body.dataset.version;
  const typing = sent?.contains(document.activeElement) ? null : document.activeElement;
  const steady = document.querySelector("[data-steady]");
  holdingStill(() =>
    keepingFocus(() => {
      update(page, "top");
      if (steady) updateSteadily(steady, page);
      else update(page, "main");
      restore(typing);
    }),
  );
  report(null);
}

export function showNotices(page) {
  document.getElementById("notices").replaceWith(page.getElementById("notices"));
}

// With `send`, the page comes with what the board has to say about the form that was just sent.
export async function refresh(cause = "poll", sent) {
  const turn = ++latest;
  try {
    const page = await pageOf(await fetch(location.href, { headers: { "X-Script": cause } }));
    if (cause === "send") showNotices(page);
    if (turn === latest) show(page, sent);
  } catch (fault) {
    if (turn === latest) report(fault);
  }
}

export const causeOf = (fault) =>
  (fault instanceof TypeError ? "" : fault.message) || "The board is not answering";

function report(fault) {
  const banner = document.getElementById("offline");
  banner.hidden = !fault;
  banner.textContent = fault ? `This page may be out of date. ${causeOf(fault)}.` : "";
  if (fault) document.body.dataset.version = "unknown";
}

async function check() {
  if (document.querySelector("[aria-busy]")) return; // its answer will bring the page
  try {
    const version = await (await fetch("/version")).text();
    const isDue = document.querySelector("[data-live]") && Date.now() - shownAt > LIVE_MS;
    if (isDue || version !== document.body.dataset.version) await refresh();
  } catch (fault) {
    report(fault);
  }
}

async function poll() {
  for (let checked = 0; ; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    if (document.hidden && Date.now() - checked < HIDDEN_POLL_MS) continue;
    checked = Date.now();
    await check();
  }
}

if (document.body.dataset.version) poll();
