// Draws Plotly figures in the house style, for the report and for the page.
// A trace's `series` number picks its colour and symbol, and every label is plain text.

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"];
const SYMBOLS = ["circle", "square", "diamond", "cross", "x"];
const DASHES = ["solid", "dot", "dashdot"];
const LEGEND_ROW = 30;
const STAMP_ROW = 20;
const LABEL_KEYS = new Set(["text", "name", "hovertext", "ticktext"]);
const INK = "#1f2933";

const AXIS = {
  automargin: true,
  showline: true,
  showgrid: false,
  zeroline: false,
  zerolinecolor: "#d5dae0",
  linecolor: INK,
  ticks: "outside",
  ticklen: 4,
  tickcolor: INK,
  exponentformat: "power",
  minexponent: 5,
  separatethousands: true,
  title: { standoff: 10, font: { size: 15 } },
};
const SCENE_AXIS = {
  gridcolor: "#d5dae0",
  zeroline: false,
  showspikes: false,
  nticks: 5,
  tickfont: { size: 11 },
  title: { font: { size: 13 } },
};
const TEMPLATE = {
  layout: {
    font: { family: "Helvetica, Arial, sans-serif", size: 14, color: INK },
    margin: { l: 60, r: 16, t: 30, b: 48 },
    legend: {
      orientation: "h",
      x: 0,
      y: 1.01,
      yanchor: "bottom",
      itemsizing: "constant",
      tracegroupgap: 0,
      maxheight: 1000,
    },
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: INK } },
    xaxis: AXIS,
    yaxis: AXIS,
    scene: {
      xaxis: SCENE_AXIS,
      yaxis: SCENE_AXIS,
      zaxis: SCENE_AXIS,
      aspectmode: "cube",
      camera: { eye: { x: 1.55, y: -1.7, z: 0.75 }, center: { x: 0, y: 0, z: -0.15 } },
    },
  },
  data: { scatter: [{ marker: { opacity: 0.85 } }] },
};
// Plotly's toolbar would offer to upload the data to its cloud.
const CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  showTips: false,
  scrollZoom: false,
  responsive: true,
};

/** Plotly reads tags, entities and %{templates} in labels; character references defuse all three. */
function literal(text) {
  return text
    .replace(/[&<>]|%(?={)/g, (character) => `&#${character.charCodeAt(0)};`)
    .replaceAll("\n", "<br>")
    .replace(/\p{Cc}/gu, " ");
}

function withLiteralLabels(value, isLabel = false) {
  if (typeof value === "string") return isLabel ? literal(value) : value;
  if (Array.isArray(value)) return value.map((item) => withLiteralLabels(item, isLabel));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, withLiteralLabels(item, LABEL_KEYS.has(key))]),
  );
}

function styled({ series, ...trace }) {
  if (trace.hovertemplate) trace.hovertemplate += "<extra></extra>"; // no second box with the name
  if (series === undefined) return trace;
  const color = COLOURS[series % COLOURS.length];
  // In 3-D, Plotly draws crosses as hairlines.
  const symbols = trace.type === "scatter3d" ? SYMBOLS.slice(0, 3) : SYMBOLS;
  const marker = { symbol: symbols[series % symbols.length], ...trace.marker };
  marker.color ??= color;
  const dash = DASHES[Math.floor(series / COLOURS.length) % DASHES.length];
  return { ...trace, marker, line: { color, dash, ...trace.line } };
}

/** A legend of many rows makes the drawing taller, where Plotly would squeeze the plot. */
async function makeRoomForLegend(element) {
  const height = element.querySelector(".legend .bg")?.getAttribute("height") ?? 0;
  const extra = `${Math.max(0, height - LEGEND_ROW)}px`;
  if (extra === (element.style.getPropertyValue("--legend") || "0px")) return;
  element.style.setProperty("--legend", extra);
  await Plotly.relayout(element, { autosize: true });
}

export async function draw(element, { data, layout }) {
  await Plotly.react(
    element,
    withLiteralLabels(data).map(styled),
    { ...withLiteralLabels(layout), template: TEMPLATE },
    CONFIG,
  );
  await makeRoomForLegend(element);
}

/**
 * Saves the drawing as it stands, as "svg" or as a "png" fine enough to print. Out of the page it
 * has no caption, so the image and the file's name say whose values it `shows`, such as "held-out".
 */
export function saveImage(element, format, title, shows) {
  const name = title.toLowerCase().includes(shows) ? title : `${title} ${shows}`;
  const stamp = {
    text: `${shows[0].toUpperCase()}${shows.slice(1)} values`,
    font: { size: 13, color: "#52606d" },
    x: 1,
    xanchor: "right",
    y: 1,
    yref: "container",
    yanchor: "top",
    pad: { t: 6, r: 16 },
    automargin: true,
  };
  return Plotly.downloadImage(
    { data: element.data, layout: { ...element.layout, title: stamp } },
    {
      format,
      filename: name.normalize("NFKC").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"),
      width: element.clientWidth,
      height: element.clientHeight + STAMP_ROW,
      scale: format === "png" ? 3 : 1,
    },
  );
}
