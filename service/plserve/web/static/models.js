// The list of models, and its search.

import { json } from "./api.js";
import { byId, dataTable, fill, h, latestOnly } from "./dom.js";
import { choice, field, text, valuesOf } from "./field.js";
import { count, largestClass, modelName, moment, number, percent, some } from "./format.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";

const TYPING_PAUSE_MS = 200;
const view = byId("models");
const anyOr = (names) => choice([[undefined, "any"], ...names.map((name) => [name, name])]);
const filters = {
  text: field("text", text({ type: "search", placeholder: "Name, description or ID" }), {
    label: "Search",
  }),
  engine: field("engine", anyOr(Object.keys(schemas.engines))),
  task: field("task", anyOr(schemas.compare.task.anyOf[0].enum)),
};
let listed = { items: [], next: null };

const link = (task, model, label) =>
  h("a", { href: `#${task}/${encodeURIComponent(model.model_id)}` }, label);

function heldOut({ task, nested, validation }) {
  const metrics = (nested ?? validation)?.metrics;
  if (!metrics) return task ? "not validated" : "";
  if (task === "classification") {
    const baseline = h("div", { class: "help" }, `largest class ${percent(largestClass(metrics))}`);
    return [`${percent(metrics.accuracy)} correct`, baseline];
  }
  const worst = metrics.r2.includes(null) ? null : Math.min(...metrics.r2);
  return `${metrics.r2.length > 1 ? "lowest " : ""}Q² ${number(worst, 3)}`;
}

const TONES = { good: "good", doubtful: "caution", unchecked: "caution", useless: "poor" };

const verdictOf = ({ verdict: { level, headline } }) => [
  level && h("span", { class: `badge ${TONES[level]}` }, level),
  h("div", { class: "help" }, headline),
];

const COLUMNS = [
  [
    "Model",
    (model) => [
      link("report", model, modelName(model)),
      h("div", { class: "help" }, model.description),
    ],
  ],
  ["Engine", (model) => model.engine],
  ["Predicts", (model) => some(model.target_names ?? [], 2)],
  [
    "Samples × features",
    (model) => `${model.n_samples.toLocaleString("en")} × ${model.n_features.toLocaleString("en")}`,
  ],
  ["Held-out", heldOut],
  ["Verdict", verdictOf],
  ["Trained", (model) => moment(model.created_at)],
  ["Use", (model) => link("predict", model, "Predict")],
];

const list = latestOnly((signal, earlier = [], cursor = null) =>
  showingProblems([view], async () => {
    const wanted = valuesOf(filters);
    const query = new URLSearchParams({ ...wanted, ...(cursor && { cursor }) });
    const { items, next } = await json(`models?${query}`, { signal });
    listed = { items: [...earlier, ...items], next };
    const none = Object.keys(wanted).length
      ? "No model matches."
      : "No models yet. Train one, and it will be here.";
    const total = listed.items.length;
    fill(byId("model-list"), total > 0 && dataTable(listed.items, COLUMNS));
    fill(
      byId("model-count"),
      total ? `${count(total, "model")}${next ? " so far" : ""}, newest first.` : none,
    );
    byId("more-models").hidden = !next;
  }),
);

export const openModels = () => list();

let typing;
fill(
  byId("search"),
  Object.values(filters).map(({ element }) => element),
);
byId("search").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(openModels, TYPING_PAUSE_MS);
});
byId("more-models").addEventListener("click", () => list(listed.items, listed.next));
