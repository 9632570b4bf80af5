// Keeps the page level with the ledger, without disturbing focus, scrolling or typed text.

const POLL_MS = 700;
let latest = 0;

export async function refresh() {
  const turn = ++latest;
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest) return;
  // An error page has no version. What is on screen stays, since it may hold typed text.
  if (!page.body.dataset.version) throw new Error(page.querySelector("h1")?.textContent);
  document.title = page.title;
  document.body.dataset.version = page.body.dataset.version;
  for (const id of ["top", "main"]) morph(document.getElementById(id), page.getElementById(id));
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-still], textarea, input:not([type=hidden])")) return;
  // A plan is never swapped under its reader, who would approve what they have not read.
  if (old.dataset.pin !== fresh.dataset.pin) return old.classList.add("changed");
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "style" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(parent, fresh) {
  // Not `node.id`: on a form, that is its field of the same name.
  const keyOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(keyOf(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element drops its focus and scrolling, so the text between them moves instead.
  const focused = document.activeElement;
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
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

export function report(fault) {
  const banner = document.getElementById("offline");
  banner.hidden = !fault;
  const cause = (fault instanceof TypeError ? "" : fault?.message) || "The board is not answering";
  banner.textContent = fault ? `This page may be out of date. ${cause}.` : "";
}

async function poll() {
  if (!document.hidden) {
    try {
      const version = await (await fetch("/version")).text();
      if (version !== document.body.dataset.version) await refresh();
      report(null);
    } catch (fault) {
      report(fault);
    }
  }
  setTimeout(poll, POLL_MS);
}

if (document.body.dataset.version) setTimeout(poll, POLL_MS);
