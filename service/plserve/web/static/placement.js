// Where new samples fall among the training scores.

import { json, modelPath } from "./api.js";
import { figure } from "./figure.js";

const MOST_POINTS = 2500;
const MOST_LEGEND_ENTRIES = 23;
const HOVER = "<b>%{text}</b><br>%{fullData.name}";
const NEW_SAMPLES = {
  ok: { name: "New", marker: { symbol: "star", size: 12, color: "#1f2933" } },
  review: { name: "New, to review", marker: { symbol: "x", size: 12, color: "#b03a08" } },
};
let remembered = { id: null };

/** The model's samples, thinned by the service, and how many of them it was fitted to. */
async function trainingSamples(id, signal) {
  if (remembered.id !== id) {
    const paths = [`${modelPath(id)}/samples?thin_to=${MOST_POINTS}`, modelPath(id)];
    const read = (path) => json(path, { signal, askForKeys: false });
    const [samples, { n_samples }] = await Promise.all(paths.map(read));
    remembered = { id, samples: { ...samples, n_samples } };
  }
  return remembered.samples;
}

const evenly = (rows, most) =>
  rows.filter((_, place) => place % Math.ceil(rows.length / most) === 0);

/** With one component there is no plane of scores, so Q takes the second axis. */
function trace({ scores, q, sample_ids }, rows, style) {
  return {
    x: rows.map((i) => scores[i][0]),
    y: rows.map((i) => scores[i][1] ?? q?.[i] ?? 0),
    text: rows.map((i) => sample_ids[i]),
    mode: "markers",
    hovertemplate: HOVER,
    ...style,
  };
}

/** Held-out scores where they exist: new samples scatter like those, not like the fitted ones. */
function trainingTraces(samples, classes) {
  const { roles, observed_labels, held_out_scores, held_out_q } = samples;
  const placed = held_out_scores ? { ...samples, scores: held_out_scores, q: held_out_q } : samples;
  const fitted = [...roles.keys()].filter((i) => roles[i] === "fitted" && placed.scores[i]);
  const groups = Map.groupBy(fitted, (i) => (classes ? observed_labels[i] : "Training"));
  return (classes ?? ["Training"]).map((label, series) =>
    trace(placed, groups.get(label) ?? [], {
      name: String(label),
      series,
      marker: { size: 7, opacity: 0.5 },
    }),
  );
}

function newTraces(prediction) {
  const farthest = (rows) =>
    rows.toSorted((i, j) => prediction.t2[j] - prediction.t2[i]).slice(0, MOST_POINTS);
  return Object.entries(NEW_SAMPLES).map(([status, style]) => {
    const rows = [...prediction.status.keys()].filter((i) => prediction.status[i] === status);
    return trace(prediction, status === "ok" ? evenly(rows, MOST_POINTS) : farthest(rows), style);
  });
}

/** The figure, or null where there is none to show. */
export async function placementOf(prediction, signal) {
  const first = prediction.scores?.find(Boolean);
  if (!first) return null;
  const samples = await trainingSamples(prediction.model_id, signal).catch((problem) => {
    if (problem.code !== "role_too_low") throw problem;
  });
  if (!samples) return null; // this key may predict, but not see training samples

  const data = [...trainingTraces(samples, prediction.classes), ...newTraces(prediction)];
  const vertical = first.length > 1 ? "Component 2" : prediction.q ? "Q residual" : "";
  const layout = {
    xaxis: { title: { text: "Component 1" }, zeroline: true },
    yaxis: { title: { text: vertical }, zeroline: true, visible: Boolean(vertical) },
    showlegend: data.length <= MOST_LEGEND_ENTRIES,
  };
  const thinned =
    samples.roles.length < samples.n_samples || prediction.status.length > MOST_POINTS;
  const caption = [
    samples.held_out_scores && "Each training sample stands where it fell while held out. ",
    "A new sample can lie inside the cloud and still differ in other ways, which the verdict counts. ",
    thinned && "Large groups are thinned; the most extreme samples are kept.",
  ];
  const about = { caption, shows: "new and training" };
  return figure("Among the training samples", { data, layout }, about);
}
