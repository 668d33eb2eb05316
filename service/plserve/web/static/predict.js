// New samples: their results, their verdicts, and the CSV.

import { Problem, call, json, modelPath, upload } from "./api.js";
import { fieldsFor } from "./controls.js";
import { button, byId, dataTable, download, fill, h, latestOnly, warningList } from "./dom.js";
import { dropZone } from "./drop.js";
import { arrange, choice, field, valuesOf } from "./field.js";
import { count, modelName, moment, number, percent, prose } from "./format.js";
import { drawPlacement } from "./placement.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";

const MOST_ROWS = 500;
const MOST_TARGETS = 12;
const READING = [
  "id_column",
  "orientation",
  "sheet",
  "encoding",
  "decimal",
  "header",
  "missing_values",
];
const TONES = { rejected: "poor", review: "caution", ok: "good" };

const view = byId("predict");
const model = field("model_id", choice());
const fields = {
  model_id: model,
  ...fieldsFor(Object.fromEntries(READING.map((name) => [name, schemas.table[name]]))),
};
let file = null;

/** Lists the newest models, and chooses `ref`, or else keeps the choice. */
export const openPredict = latestOnly((signal, ref) =>
  showingProblems([view], async () => {
    const before = model.get();
    const { items, next } = await json("models", { signal });
    if (ref && !items.some(({ model_id }) => model_id === ref)) {
      items.unshift(await json(modelPath(ref), { signal }));
    }
    const about = (item) => `${modelName(item)} · ${item.engine} · ${moment(item.created_at)}`;
    model.offer(
      items.map((item) => [item.model_id, about(item)]),
      ref || before,
    );
    model.explain(
      next
        ? "Older models are under Models."
        : !items.length && "There is none yet: train one first.",
    );
    if (model.get() !== before) predict();
  }),
);

const predict = latestOnly(async (signal) => {
  const results = byId("predictions");
  fill(results);
  if (!file) return;
  await showingProblems([view], async () => {
    if (!model.get()) throw new Problem({ field: "model_id", detail: "Choose a model first." });
    const sent = { file, ...valuesOf(fields) };
    const waiting = h("p", { class: "aside", role: "status" }, "Predicting…");
    fill(results, waiting);
    const prediction = await json("predict", upload(sent, { signal })).finally(() =>
      waiting.remove(),
    );
    const plot = h("section", { class: "card" });
    fill(results, resultsCard(prediction, { ...sent, model_id: prediction.model_id }), plot);
    await drawPlacement(plot, prediction, signal);
  });
});

function resultsCard(prediction, sent) {
  const saveCsv = () =>
    showingProblems([view], async () => {
      const reply = await call("predict", upload(sent, { headers: { Accept: "text/csv" } }));
      download(
        await reply.blob(),
        `${sent.file.name.replace(/(\.\w+)?(\.gz)?$/i, "")}-predictions.csv`,
      );
    });
  const rowsWith = (status) =>
    [...prediction.status.keys()].filter((i) => prediction.status[i] === status);
  const byUrgency = Object.keys(TONES).flatMap(rowsWith);
  const cut = byUrgency.length > MOST_ROWS;
  const tally = Object.keys(TONES)
    .reverse()
    .map((status) => [status, rowsWith(status).length])
    .filter(([, total]) => total)
    .map(([status, total]) => badge(status, `${total.toLocaleString("en")} `));
  if (prediction.warnings.some(({ code }) => code === "batch_shift")) {
    tally.push(h("span", { class: "badge caution" }, "the whole batch has shifted"));
  }
  return h(
    "section",
    { class: "card" },
    h(
      "div",
      { class: "actions" },
      h("h2", { role: "status" }, count(byUrgency.length, "sample"), tally),
      button("Download CSV", saveCsv, { class: "primary" }),
    ),
    warningList(prediction.warnings),
    h(
      "div",
      { class: "scrolling tall", tabindex: 0, role: "region", "aria-label": "Predictions" },
      dataTable(byUrgency.slice(0, MOST_ROWS), columnsFor(prediction)),
    ),
    h(
      "p",
      { class: "aside" },
      cut && `Showing ${MOST_ROWS} samples. `,
      "Those that need attention come first. The CSV has all, in the order sent.",
    ),
  );
}

function badge(status, prefix = "") {
  return h("span", { class: `badge ${TONES[status]}` }, prefix + status);
}

function columnsFor(prediction) {
  const { sample_ids, status, flags, reasons, limits } = prediction;
  const distances = [
    ["T²", "t2"],
    ["Q", "q"],
  ]
    .filter(([, name]) => prediction[name])
    .map(([title, name]) => [
      limits?.[name] ? `${title} (limit ${number(limits[name], 3)})` : title,
      (i) => h(flags[i].includes(name) ? "strong" : "span", {}, number(prediction[name][i], 3)),
    ]);
  return [
    ["Sample", (i) => sample_ids[i]],
    ...resultColumns(prediction),
    ["Verdict", (i) => badge(status[i])],
    ["Why", (i) => reasons[i].map((reason) => h("div", { class: "reason" }, prose(reason)))],
    ...distances,
  ];
}

function resultColumns({ classes, labels, probabilities, values, lower, upper, target_names, status }) {
  // A doubtful result shows its numbers, as the CSV does, but must not look like a sound one.
  const marked = (content) => (i) =>
    status[i] === "review"
      ? h("span", { class: "doubtful caution", title: "To review" }, content(i))
      : content(i);
  if (labels) {
    const columns = [["Class", marked((i) => h("strong", {}, String(labels[i] ?? "–")))]];
    const probability = (i) => percent(probabilities[i]?.[classes.indexOf(labels[i])] ?? null);
    return probabilities ? [...columns, ["Probability", marked(probability)]] : columns;
  }
  const interval = (i, j) => lower?.[i] && ` (${number(lower[i][j])} to ${number(upper[i][j])})`;
  return (values ? target_names.slice(0, MOST_TARGETS) : []).map((name, j) => [
    lower ? `${name} (interval)` : name,
    marked((i) => [h("strong", {}, number(values[i]?.[j])), interval(i, j)]),
  ]);
}

dropZone(byId("predict-drop"), "Drop new samples here", (chosen) => {
  file = chosen;
  predict();
});
arrange(fields, ["model_id"], byId("predict-model"), byId("predict-more"));
for (const { element } of Object.values(fields))
  element.addEventListener("change", () => predict());
