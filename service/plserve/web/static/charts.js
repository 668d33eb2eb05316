// The monitor's control charts.

import { h } from "./dom.js";
import { figure } from "./figure.js";
import { count, percent } from "./format.js";

const MOST_CHARTS = 12;
const AGREEMENT_WINDOW = 20;
const [GREY, AMBER, RED] = ["#9aa5b1", "#e69f00", "#b03a08"];

/** Plotly shows a time as it is given, so it gets the user's own. */
const localTime = (at) =>
  new Date(at - 60_000 * new Date(at).getTimezoneOffset()).toISOString().slice(0, 19);

const level = (y, color) => ({
  type: "line",
  xref: "paper",
  x0: 0,
  x1: 1,
  y0: y,
  y1: y,
  line: { color, width: 1, dash: color === GREY ? "solid" : "dash" },
});

const controlLines = (center, sd) => [
  level(center, GREY),
  ...(sd ? [-3, -2, 2, 3] : []).map((k) => level(center + k * sd, k % 2 ? RED : AMBER)),
];

/** Samples stand in their order, since a whole plate has one time. */
function inOrder({ at, sample_ids }, y, marked = []) {
  const trace = {
    x: y.map((_, i) => i + 1),
    y,
    text: at.map((time, i) => `${sample_ids?.[i] ?? ""}\n${localTime(time).replace("T", " ")}`),
    mode: "lines+markers",
    line: { width: 1, color: GREY },
    marker: { color: y.map((_, i) => (marked[i] ? RED : "#0072b2")) },
    hovertemplate: "%{text}<br>%{y:.7~g}",
  };
  return [trace, { title: { text: "In the order measured" } }];
}

const byDay = ({ at }, y, hover) => [
  {
    x: at,
    y,
    mode: "lines+markers",
    series: 0,
    hovertemplate: `%{x}: %{y:${hover}}`,
  },
  {
    type: "date",
    tickformat: "%e %b",
    hoverformat: "%e %b %Y",
    ...(at.length < 7 && { tickvals: at }),
  },
];

function chart(title, [trace, xaxis], yaxis, shapes, caption) {
  const layout = { xaxis, yaxis, shapes, showlegend: false, margin: { t: 8 } };
  return figure(title, { data: [trace], layout }, { caption, shows: "recorded" });
}

const residualChart = (series) =>
  chart(
    `Residuals: ${series.target}`,
    inOrder(series, series.residuals, series.signals),
    { title: { text: "Predicted less reference" } },
    controlLines(0, series.sep),
    "The lines are at 2 and 3 times the model's error. A red point breaks a run rule, as some do by chance.",
  );

function checkSampleChart(series) {
  const { values, center, sd } = series;
  const beyond = values.map((value) => sd > 0 && Math.abs(value - center) > 3 * sd);
  return chart(
    `Check sample ${series.sample_id}: ${series.target}`,
    inOrder(series, values, beyond),
    { title: { text: series.target } },
    controlLines(center, sd),
    "The lines are at 2 and 3 standard deviations from the mean of its first results. The deviation is taken as at least a sixth of the model's error. Red points lie beyond 3.",
  );
}

function agreementChart(series) {
  const wrong = series.labels.map((label, i) => label !== series.references[i]);
  // A share of all references so far would hardly move when an old model begins to fail.
  const moving = wrong.map((_, i) => {
    const latest = wrong.slice(Math.max(i + 1 - AGREEMENT_WINDOW, 0), i + 1);
    return latest.filter((missed) => !missed).length / latest.length;
  });
  return chart(
    "Agreement with the references",
    inOrder(series, moving, wrong),
    { title: { text: `Share of the last ${AGREEMENT_WINDOW}` }, tickformat: ".0%" },
    series.expected === null ? [] : [level(series.expected, AMBER)],
    `${percent(series.observed)} agree in all; validation gave ${percent(series.expected)}. Red samples disagree.`,
  );
}

const reviewChart = (daily) =>
  chart(
    "Samples to review",
    byDay(daily, daily.review_share, ".0%"),
    { tickformat: ".0%", range: [-0.04, 1.04] },
    [],
    "Their share of each day's samples.",
  );

const qChart = (daily) =>
  chart(
    "Median Q",
    byDay(daily, daily.median_q, ".3g"),
    { rangemode: "tozero" },
    daily.q_limit === null ? [] : [level(daily.q_limit, RED)],
    "How far each day's samples lie from the model. The dashed line is the limit for one sample.",
  );

export function chartsOf({ residuals, check_samples, agreement, daily }) {
  function first(all, draw, noun) {
    const shown = all.filter(({ at }) => at.length);
    const rest = shown.length - MOST_CHARTS;
    const note = rest > 0 && h("p", {}, `Not drawn: ${count(rest, `more ${noun}`)}.`);
    return [...shown.slice(0, MOST_CHARTS).map(draw), note];
  }
  return [
    ...first(residuals, residualChart, "residual chart"),
    agreement && agreementChart(agreement),
    ...first(check_samples, checkSampleChart, "check sample chart"),
    daily.at.length > 0 && reviewChart(daily),
    // A model whose components describe all of the data has no Q.
    daily.median_q.some((q) => q !== null) && qChart(daily),
  ];
}
