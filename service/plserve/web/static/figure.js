// A titled plot with its caption and its download buttons.

import { button, h } from "./dom.js";
import { draw, saveImage } from "./plots.js";

let plotly = null;

/** Plotly is large, so it comes with the first plot and not with the page. */
function loadPlotly() {
  plotly ??= new Promise((onload, onerror) => {
    document.head.append(h("script", { src: "static/plotly.min.js", onload, onerror }));
  }).catch(() => (plotly = null));
  return plotly;
}

/** `shows` says whose values they are, for a saved image. It is drawn once it has a width. */
export function figure(title, { data, layout }, { caption, shows }) {
  const plot = h("div", { class: "plot", role: "img", "aria-label": title });
  const watcher = new ResizeObserver(async () => {
    if (!plot.clientWidth) return;
    watcher.disconnect();
    if (await loadPlotly()) await draw(plot, { data, layout });
    else plot.append("The plot could not be loaded, because the service does not answer.");
  });
  watcher.observe(plot);
  const save = (format) =>
    button(format.toUpperCase(), () => plot.data && saveImage(plot, format, title, shows), {
      class: "quiet",
    });
  return h(
    "figure",
    {},
    h("div", { class: "actions" }, h("h3", {}, title), save("svg"), save("png")),
    plot,
    h("figcaption", { class: "aside" }, caption),
  );
}
