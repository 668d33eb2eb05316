// The list of models, and its search.

import { badge, byId, h } from "./dom.js";
import { arrange, choice, field, text, valuesOf } from "./field.js";
import { largestClass, modelName, moment, number, percent, some } from "./format.js";
import { adoptJobs } from "./jobs.js";
import { listing } from "./listing.js";
import schemas from "./schemas.js";

const view = byId("models");
const anyOr = (names) => choice([[undefined, "any"], ...names.map((name) => [name, name])]);
const filters = {
  text: field("text", text({ type: "search", placeholder: "Name, target or words" }), {
    label: "Search",
  }),
  engine: field("engine", anyOr(Object.keys(schemas.engines))),
  task: field("task", anyOr(schemas.compare.task.anyOf[0].enum)),
  retired: field(
    "retired",
    choice([
      [undefined, "in service"],
      [true, "retired"],
    ]),
    { label: "Show" },
  ),
};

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
  level && badge(TONES[level], level),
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
  [
    "Use",
    (model) => (model.retired_at ? badge("poor", "retired") : link("predict", model, "Predict")),
  ],
];

const search = listing(view, {
  path: "models",
  query: () => valuesOf(filters),
  columns: COLUMNS,
  noun: "model",
  none: "No models yet. Train one, and it will be here.",
});

export const openModels = () => search().then(() => adoptJobs({ failures: true }));

arrange(filters, [[view.querySelector("form")]]);
