// What is typed into a form is kept in the browser until it is sent or discarded.
//
// A draft holds the fields that were changed, each with its companions (`data-for`), which say what
// the typing began from. All other fields follow the page.

import { all, keepingFocus, reveal } from "./dom.js";

const PREFIX = `draft ${document.body.dataset.ledger} `;
const NEW = "new:";
const TEXT = "textarea:not([data-for]), input:not([type])";
const TYPED = `${TEXT}, select, [type=checkbox]`;
const tray = document.getElementById("unsent");
const drafts = new Map();

const keyOf = (form) => form.dataset.draft;
// A field may stand outside its form, as a note on a line does.
const fieldsOf = (form, selector) => [...form.elements].filter((it) => it.matches(selector));
const valueOf = (field) => (field.type === "checkbox" && !field.checked ? "" : field.value);

function defaultOf(field) {
  if (field.type === "checkbox") return field.defaultChecked ? field.value : "";
  return field.defaultValue ?? field.querySelector("[selected]").value;
}

export const draftOf = (form) => drafts.get(keyOf(form));
export const isDrafting = () => all("[data-draft]").some(draftOf);

function keep(form, draft) {
  if (draft) drafts.set(keyOf(form), draft);
  else drafts.delete(keyOf(form));
  form.classList.toggle("drafted", Boolean(draft));
  try {
    if (draft) localStorage.setItem(PREFIX + keyOf(form), JSON.stringify(draft));
    else localStorage.removeItem(PREFIX + keyOf(form));
  } catch {
    // The store is full or switched off, so the draft lasts as long as this page.
  }
}

function remember(form, evenIfEmpty) {
  const draft = { page: location.pathname, address: location.href, about: form.dataset.about, values: {}, captions: {} };
  for (const field of fieldsOf(form, TYPED)) {
    const start = form.elements[`was_${field.name}`]?.value ?? "";
    if (valueOf(field) === start && field !== evenIfEmpty) continue;
    for (const each of [field, ...all(`[data-for=${CSS.escape(field.name)}]`, form)]) {
      draft.values[each.name] = valueOf(each);
    }
    if (field.matches(TEXT)) {
      draft.captions[field.name] = field.ariaLabel ?? field.previousElementSibling.textContent;
    }
  }
  keep(form, Object.keys(draft.values).length ? draft : null);
}

export function discard(form) {
  keep(form, null);
  restore();
}

// After `sent` has gone: only the words that were typed while it was on its way are left.
export function keepUnsent(form, sent) {
  const now = draftOf(form);
  if (!now || now === sent) return discard(form);
  // In the editor a field holds a whole text, of which those words are no version.
  if (!form.matches(".act")) return;
  for (const name of Object.keys(now.captions)) {
    const [text, gone] = [now.values[name], sent?.values[name] ?? ""];
    if (text.startsWith(gone)) now.values[name] = text.slice(gone.length).trimStart();
  }
  keep(form, Object.keys(now.captions).some((name) => now.values[name]) ? now : null);
  restore();
}

// A refused save may come back with someone else's version as the new start of a field.
export function takeCompanions(form, page) {
  const draft = draftOf(form);
  for (const field of draft ? all("[data-for]", page) : []) {
    if (field.name in draft.values) draft.values[field.name] = field.value;
  }
  if (draft) keep(form, draft);
}

// Puts each draft into its form or, if the page has lost that, into the tray.
// `typing` is the field that had focus, whose writer may be about to type the first word.
export function restore(typing) {
  const present = new Set(all("main [data-draft]").map(keyOf));
  const isLost = (key) =>
    drafts.get(key)?.page === location.pathname && !present.has(key) && !key.startsWith(NEW);
  if (typing?.matches(`[data-draft] :is(${TEXT})`) && !typing.isConnected) {
    if (!present.has(keyOf(typing.form))) remember(typing.form, typing);
  }
  for (const form of [...tray.children]) if (!isLost(keyOf(form))) form.remove();
  const shown = [...tray.children].map(keyOf);
  for (const key of drafts.keys()) if (isLost(key) && !shown.includes(key)) addToTray(key);
  all("[data-draft]").forEach(fill);
  listOthers(present);
}

// Each new issue has a draft of its own, named in its address. The others can be taken up again.
function nameNewIssue() {
  const form = document.querySelector(`[data-draft="${NEW}"]`);
  if (!form) return;
  const address = new URL(location);
  address.searchParams.set("draft", Math.random().toString(36).slice(2));
  history.replaceState(null, "", address);
  form.setAttribute("action", address.pathname + address.search);
  form.dataset.draft += address.searchParams.get("draft");
}

function listOthers(present) {
  const others = [...drafts].filter(([key]) => key.startsWith(NEW) && !present.has(key));
  const rows = others.map(([, { address, values }]) => {
    const row = Object.assign(document.createElement("li"), { className: "row" });
    const textContent = `Go on with “${values.title || values.description || "a draft"}”`;
    row.append(Object.assign(document.createElement("a"), { href: address, textContent }));
    return row;
  });
  document.getElementById("other-drafts")?.replaceChildren(...rows);
}

function fill(form) {
  const values = draftOf(form)?.values ?? {};
  form.classList.toggle("drafted", Boolean(draftOf(form)));
  form.dispatchEvent(new CustomEvent("filling", { detail: values }));
  for (const field of fieldsOf(form, `${TYPED}, [data-for]`)) {
    const value = values[field.name] ?? defaultOf(field);
    if (value === valueOf(field)) continue;
    if (field.type === "checkbox") field.checked = value === field.value;
    else field.value = value;
    if (field.name in values) reveal(field);
  }
}

function addToTray(key) {
  const { about, captions } = drafts.get(key);
  const form = document.getElementById("unsent-draft").content.firstElementChild.cloneNode(true);
  form.dataset.draft = key;
  form.querySelector("h2").textContent = about;
  for (const [name, ariaLabel] of Object.entries(captions)) {
    const field = Object.assign(document.createElement("textarea"), { name, ariaLabel, rows: 3 });
    const caption = Object.assign(document.createElement("small"), { textContent: ariaLabel });
    form.querySelector("button").before(caption, field);
  }
  if (form.querySelector("textarea")) tray.append(form);
}

function read(name) {
  if (!name?.startsWith(PREFIX)) return;
  const stored = localStorage.getItem(name);
  if (stored) drafts.set(name.slice(PREFIX.length), JSON.parse(stored));
  else drafts.delete(name.slice(PREFIX.length));
}

// Another page may have sent or changed a draft, before this one opened or while it was left.
function readAll() {
  drafts.clear();
  try {
    Object.keys(localStorage).forEach(read);
  } catch {
    // The store is switched off.
  }
}

addEventListener("input", ({ target: { form, name, value } }) => {
  if (!form?.dataset.draft) return;
  if (!tray.contains(form)) return remember(form);
  const draft = draftOf(form);
  keep(form, { ...draft, values: { ...draft.values, [name]: value } });
});

addEventListener("storage", ({ key }) => {
  read(key);
  keepingFocus(restore);
});

addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  readAll();
  restore();
});

readAll();
nameNewIssue();
// Typing may have begun before this script did.
for (const form of all("[data-draft]")) {
  const isTouched = all(TYPED, form).some((field) => valueOf(field) !== defaultOf(field));
  if (isTouched && !draftOf(form)) remember(form);
}
restore();
