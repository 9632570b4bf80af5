// A large diff opens with only its first files in colour. This colours the rest.

import { all } from "./dom.js";

async function colour() {
  const files = await (await fetch(`${location.pathname}/colours`)).json();
  // A file's key changes with its patch, so these are the lines that the page shows.
  for (const [key, lines] of Object.entries(files)) {
    all(`#file-${key} .lines code`).forEach((code, at) => (code.innerHTML = lines[at]));
    await new Promise((wake) => setTimeout(wake));
  }
}

// If that fails, they stay plain.
if (document.querySelector("[data-plain]")) colour().catch(() => {});
