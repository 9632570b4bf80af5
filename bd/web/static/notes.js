// Notes on the lines of a diff. Each is a field of the review's form, and so part of its draft.
//
// A field's name is note:FILE:SIDE:NUMBER:PATH. FILE changes with the file's patch.

import { all } from "./dom.js";
import { restore } from "./drafts.js";

const LINE = ".lines > :is(.added, .removed, .same)";
const NAME = /^note:(\w+):(old|new):(\d+):(.*)$/s;
const form = document.querySelector("#review form");

function nameOf(line) {
  const file = line.closest(".file");
  const [old, fresh] = all("i", line).map((number) => number.textContent);
  const place = fresh ? `new:${fresh}` : `old:${old}`;
  return `note:${file.id.replace("file-", "")}:${place}:${file.dataset.path}`;
}

// Returns the note's field. One whose file has changed since goes below the diff.
function place(name) {
  if (form.elements[name]) return form.elements[name];
  const [, key, side, number, path] = name.match(NAME);
  const note = document.getElementById("new-note").content.firstElementChild.cloneNode(true);
  const caption = `Note on ${path}:${number}${side === "old" ? " (before the change)" : ""}`;
  note.querySelector(".hint").textContent = caption;
  const field = Object.assign(note.querySelector("textarea"), { name, ariaLabel: caption });
  const line = all(`#file-${key} ${LINE}`).find((it) => nameOf(it) === name);
  if (line) line.after(note);
  else document.getElementById("strays").append(note);
  return field;
}

function remove(note) {
  const field = note.querySelector("textarea");
  field.value = "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
  if (note.previousElementSibling.matches(LINE)) focus(note.previousElementSibling);
  note.remove();
}

// A file is one stop for Tab, and the arrows move within it.
function focus(line) {
  for (const other of all(":scope > [tabindex]", line.parentElement)) other.removeAttribute("tabindex");
  line.tabIndex = 0;
  line.focus();
}

function count() {
  const notes = all(".line-note textarea").filter((field) => field.value.trim()).length;
  const advice = document.querySelector(LINE) ? "Click a line, or press Enter on it, to add a note" : "";
  const counted = notes === 1 ? "1 note on a line" : `${notes} notes on lines`;
  document.getElementById("noted").textContent = notes ? counted : advice;
}

function onClick({ target, detail }) {
  if (target.closest(".line-note button")) return remove(target.closest(".line-note"));
  const line = target.closest(LINE);
  // Selecting text asks for no note.
  if (line && detail < 2 && getSelection().isCollapsed) place(nameOf(line)).focus();
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Escape" && target.matches(".line-note textarea")) {
    const note = target.closest(".line-note");
    if (!target.value) remove(note);
    else if (note.previousElementSibling.matches(LINE)) focus(note.previousElementSibling);
  } else if (target.matches(LINE) && key === "Enter") {
    event.preventDefault();
    place(nameOf(target)).focus();
  } else if (target.matches(LINE) && (key === "ArrowDown" || key === "ArrowUp")) {
    event.preventDefault();
    const lines = all(LINE, target.parentElement);
    focus(lines[lines.indexOf(target) + (key === "ArrowDown" ? 1 : -1)] ?? target);
  }
}

if (form) {
  for (const lines of all(".lines")) lines.querySelector(LINE).tabIndex = 0;
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  addEventListener("input", count);
  form.addEventListener("filling", ({ detail: values }) => {
    for (const name of Object.keys(values)) if (NAME.test(name)) place(name);
    queueMicrotask(count);
  });
  restore();
}
