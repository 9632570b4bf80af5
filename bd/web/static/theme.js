// Not a module, so that it runs before the first paint and the wrong theme never flashes.
document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";

addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { style } = document.documentElement;
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
  if (style.colorScheme === system) style.colorScheme = "";
  localStorage.setItem("theme", style.colorScheme);
});
