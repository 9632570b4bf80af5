// Zooming and dragging the graph, and lighting up the arrows of one issue.

const canvas = document.getElementById("canvas");
const STEP = 1.25;
let scale = 1;

function zoom(way) {
  const drawing = document.getElementById("drawing");
  if (!drawing) return;
  const { width, height } = drawing.viewBox.baseVal;
  const fitting = Math.min((canvas.clientWidth - 32) / width, (canvas.clientHeight - 32) / height, 1);
  const wanted = { in: scale * STEP, out: scale / STEP, fit: fitting }[way];
  scale = Math.min(Math.max(wanted, Math.min(fitting, 0.25)), 2);
  drawing.style.zoom = scale;
  if (way === "fit") canvas.scrollTo(0, 0);
}

function light({ target }) {
  const id = target.closest("[data-node]")?.dataset.node;
  for (const arrow of canvas.querySelectorAll("[data-start]")) {
    arrow.classList.toggle("lit", arrow.dataset.start === id || arrow.dataset.end === id);
  }
}

if (canvas) {
  addEventListener("click", ({ target }) => {
    const way = target.closest("[data-zoom]")?.dataset.zoom;
    if (way) zoom(way);
  });
  canvas.addEventListener("pointerover", light);
  canvas.addEventListener("focusin", light);
  canvas.addEventListener("pointermove", (event) => {
    const isDragging = event.pointerType === "mouse" && event.buttons === 1;
    if (isDragging && event.target.id === "drawing") {
      canvas.scrollBy(-event.movementX, -event.movementY);
    }
  });
  canvas.querySelector(".focus")?.scrollIntoView({ block: "center", inline: "center" });
}
