// Changing a page in place, so that focus, scrolling and typed text stay where they are.

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-fixed")) return;
  if (bringsUnread(old, fresh)) {
    for (const button of all("form.act button", old)) button.disabled = true;
    return old.classList.add("changed");
  }
  const chosen = fresh.value;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "style", "inert", "tabindex"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  if (old.matches("select") && old.value !== chosen) old.value = chosen;
}

// `data-pin` names the things that are to be decided. One may leave, but none may arrive unread.
function bringsUnread(old, fresh) {
  const read = old.dataset.pin?.split(" ");
  return read && fresh.dataset.pin.split(" ").some((name) => !read.includes(name));
}

// Not `node.id`: on a form, that is its field of the same name.
function keyOf(node) {
  const key = node.nodeName === "OPTION" ? "value" : "id";
  return `${node.nodeName} ${node.getAttribute?.(key) ?? node.getAttribute?.("name") ?? ""}`;
}

function morphChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(keyOf(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element drops its focus and scrolling, so the text between them moves instead.
  let cursor = parent.firstChild;
  for (const node of wanted) {
    const isKept = node.parentNode === parent && node.nodeType === Node.ELEMENT_NODE;
    while (isKept && cursor !== node) {
      const next = cursor.nextSibling;
      cursor.remove();
      cursor = next;
    }
    if (cursor === node) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

export function reveal(element) {
  element.closest("details")?.setAttribute("open", "");
}

const isFocusable = (element) => element?.isConnected && element.checkVisibility() && !element.disabled;

// Where a place in a text lies after an edit. One inside the edit, or at the end, goes after it.
function placeAfterEdit(place, old, fresh) {
  let start = 0;
  while (start < place && old[start] === fresh[start]) start += 1;
  if (start === place && place < old.length) return place;
  let end = 0;
  while (end < old.length - place && old.at(-1 - end) === fresh.at(-1 - end)) end += 1;
  return fresh.length - end;
}

// Runs `change`. If that removes the focused element, focus goes to whatever stands for it then,
// or else to the part of the page that held it.
export function keepingFocus(change) {
  const old = document.activeElement;
  const { selectionStart, selectionEnd, value } = old;
  const draft = old.form?.dataset.draft;
  const card = old.matches("[data-stop]") && old.closest("[id]").id;
  const place = all("[data-stop]").indexOf(old);
  const around = [];
  for (let it = old.parentElement; it; it = it.parentElement) if (it.matches("main [id], main")) around.push(it);
  change();

  let heir = old;
  if (!old.isConnected && draft) {
    heir = document.querySelector(`[data-draft="${CSS.escape(draft)}"]`)?.elements[old.name];
    if (heir instanceof RadioNodeList) heir = null;
    if (heir) reveal(heir);
  } else if (!old.isConnected && card) {
    const stops = all("[data-stop]");
    const isSame = (stop) => stop.href === old.href && stop.closest("[id]").id === card;
    heir = stops.find(isSame) ?? stops[place] ?? stops.at(-1);
  }
  if (old === document.body) return;
  if (!isFocusable(heir)) return focusPart(around.find(isFocusable));
  if (heir === document.activeElement && heir.value === value) return;
  heir.focus({ preventScroll: heir === old });
  if (!Number.isInteger(selectionStart)) return;
  const moved = [selectionStart, selectionEnd].map((it) => placeAfterEdit(it, value, heir.value));
  heir.setSelectionRange(...moved);
}

// Not its next button, which a second Enter would press.
function focusPart(part) {
  if (part?.matches("details")) return part.firstElementChild.focus({ preventScroll: true });
  if (part && !part.hasAttribute("tabindex")) part.tabIndex = -1;
  part?.focus({ preventScroll: true });
}
