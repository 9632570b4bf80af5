// Filtering, and sending forms without leaving the page.

import { keepingFocus, reveal } from "./dom.js";
import { discard, draftOf, keepUnsent, takeCompanions } from "./drafts.js";
import { causeOf, pageOf, refresh, show, showNotices } from "./live.js";

const TYPING_PAUSE_MS = 150;
const sending = new Set();
let pause;

function afterPause(work, ...given) {
  clearTimeout(pause);
  pause = setTimeout(work, TYPING_PAUSE_MS, ...given);
}

function filter(form) {
  clearTimeout(pause);
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", form.getAttribute("action") + (query.size ? `?${query}` : ""));
  refresh();
}

async function suggest(field) {
  const query = new URLSearchParams({ q: field.value, for: field.form.elements.id.value });
  const titles = await fetch(`/suggestions?${query}`).then((it) => it.json()).catch(() => ({}));
  if (query.get("q") !== field.value) return;
  // Firefox matches the typed text against the label alone, so the id is in it too.
  const options = Object.entries(titles).map(([id, title]) => new Option(`${id} ${title}`, id));
  field.list.replaceChildren(...options);
}

// Returns whether the browser is on its way to another page.
async function send(form, button) {
  const draft = draftOf(form);
  const response = await fetch(form.getAttribute("action"), {
    method: "POST",
    body: new URLSearchParams(new FormData(form, button)),
    headers: { "X-Script": "send" },
  });
  if (response.status !== 204) {
    showRefusal(form, await pageOf(response));
    return false;
  }
  keepingFocus(() => {
    keepUnsent(form, draft);
    if (!draftOf(form)) form.closest("details")?.removeAttribute("open");
  });
  const next = new URL(response.headers.get("Location"), location);
  const isLeaving = next.pathname !== location.pathname;
  if (isLeaving) location.assign(next);
  else await refresh("send", draftOf(form) ? null : form);
  return isLeaving;
}

function showRefusal(form, page) {
  takeCompanions(form, page);
  showNotices(page);
  show(page);
  const field = form.querySelector("[aria-invalid]");
  if (!field) return;
  reveal(field);
  field.focus({ preventScroll: true });
  field.closest(".field").scrollIntoView({ block: "center" });
}

function showFault(fault) {
  const notice = Object.assign(document.createElement("div"), { className: "notice error" });
  notice.role = "alert";
  notice.appendChild(document.createElement("p")).textContent =
    `${causeOf(fault)}. What you typed is kept.`;
  document.getElementById("notices").replaceChildren(notice);
}

addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.method === "get" && !form.matches("[data-filter]")) return;
  event.preventDefault();
  if (form.matches("[data-filter]")) return filter(form);
  // A second click on a slow form would make a second issue or comment.
  if (sending.has(form)) return;
  sending.add(form);
  button?.setAttribute("aria-busy", "true");
  if (await send(form, button).catch(showFault)) return;
  sending.delete(form);
  button?.removeAttribute("aria-busy");
});

addEventListener("pageshow", ({ persisted }) => {
  sending.clear();
  if (persisted && document.body.dataset.version) refresh("send");
});

addEventListener("input", ({ target }) => {
  if (target.matches("[list=suggestions]")) afterPause(suggest, target);
  else if (!target.form?.matches("[data-filter]")) return;
  else if (target.matches("select, [type=checkbox]")) filter(target.form);
  else afterPause(filter, target.form);
});

addEventListener("focusin", ({ target }) => target.matches("[list=suggestions]") && suggest(target));

addEventListener("click", (event) => {
  const { target } = event;
  // By the second click of a double click, the page may show something else.
  if (event.detail > 1 && target.closest("form.act button")) return event.preventDefault();
  if (target.matches(".outdated a")) {
    // With the same query, the browser would scroll to the old version and load nothing.
    Object.assign(target, { search: `at=${Date.now()}`, hash: target.closest("[data-pin]").id });
  }
  target.closest("[data-dismiss]")?.closest(".notice").remove();
  if (target.closest("[data-discard]")) {
    discard(target.closest("form"));
    if (target.matches("main button")) refresh("send");
  }
  const asking = target.closest("#actions summary")?.parentElement;
  if (asking) setTimeout(() => asking.querySelector("[name=text]").focus());
});
