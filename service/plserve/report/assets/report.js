// Draws a report's figures and runs their buttons. It is appended to plots.js as one module.

function hasWebGl() {
  const context = document.createElement("canvas").getContext("webgl");
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return Boolean(context);
}

/** Lets the print style scale a drawing to the paper, which needs no redrawing. */
function makeScalable(plot) {
  for (const svg of plot.querySelectorAll(".main-svg")) {
    const [width, height] = [svg.getAttribute("width"), svg.getAttribute("height")];
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    plot.style.setProperty("--shape", `${width} / ${height}`);
  }
}

async function start(figure) {
  const views = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const switches = [...figure.querySelectorAll("[data-view]")];
  let shown;

  async function show(index) {
    shown = views[index];
    switches.forEach((button, place) => button.setAttribute("aria-pressed", place === index));
    figure.querySelector(".note").textContent = views[index].note;
    await draw(plot, views[index]);
    makeScalable(plot);
  }

  await show(0);
  plot.on("plotly_afterplot", () => makeScalable(plot));
  switches.forEach((button, index) => button.addEventListener("click", () => show(index)));
  for (const button of figure.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => {
      const shows = shown.shows ?? figure.dataset.shows;
      const named = shown.name && !shown.shows ? `: ${shown.name}` : "";
      saveImage(plot, button.dataset.format, figure.querySelector("h3").textContent + named, shows);
    });
  }
}

// The page shows the report in a frame, which it sizes from this message, and may ask to print.
if (window.parent !== window) {
  const tell = () => window.parent.postMessage({ reportHeight: document.body.offsetHeight }, "*");
  new ResizeObserver(tell).observe(document.body);
  window.addEventListener("message", ({ source, data }) => {
    if (source === window.parent && data === "print") window.print();
  });
}

// In such a frame a plain link to a section would load the page's address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

if (document.querySelector("figure.webgl") && hasWebGl()) {
  document.body.classList.add("has-webgl");
}
const flat = document.querySelectorAll("figure:has(.plot):not(.webgl)");
const solid = document.querySelectorAll(".has-webgl figure.webgl");
for (const figure of [...flat, ...solid]) {
  await start(figure);
  await globalThis.scheduler?.yield?.();
}
document.body.classList.add("drawn");
