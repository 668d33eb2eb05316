// The list of models, and its search.

import { badge, byId, h, reportLink, smallPrint } from "./dom.js";
import { anyOf, arrange, choice, field, text, valuesOf } from "./field.js";
import { largestClass, moment, number, percent, some } from "./format.js";
import { adoptJobs } from "./jobs.js";
import { listing } from "./listing.js";
import schemas from "./schemas.js";

const view = byId("models");
const filters = {
  text: field("text", text({ type: "search", placeholder: "Name, target or words" }), {
    label: "Search",
  }),
  engine: field("engine", anyOf(Object.keys(schemas.engines))),
  task: field("task", anyOf(schemas.compare.task.anyOf[0].enum)),
  retired: field(
    "retired",
    choice([
      [undefined, "in service"],
      [true, "retired"],
    ]),
    { label: "Show" },
  ),
};

const nameOf = ({ aliases, model_id }) => aliases.join(", ") || model_id;
const predictLink = ({ model_id }) => h("a", { href: `#predict/${model_id}` }, "Predict");

function heldOut({ task, nested, validation }) {
  const metrics = (nested ?? validation)?.metrics;
  if (!metrics) return task ? "not validated" : "";
  if (task === "classification") {
    const baseline = smallPrint(`largest class ${percent(largestClass(metrics))}`);
    return [`${percent(metrics.accuracy)} correct`, baseline];
  }
  const worst = metrics.r2.includes(null) ? null : Math.min(...metrics.r2);
  return `${metrics.r2.length > 1 ? "lowest " : ""}Q² ${number(worst, 3)}`;
}

const TONES = { good: "good", doubtful: "caution", unchecked: "caution", useless: "poor" };

const verdictOf = ({ verdict: { level, headline } }) => [
  level && badge(TONES[level], level),
  smallPrint(headline),
];

const COLUMNS = [
  ["Model", (model) => [reportLink(model.model_id, nameOf(model)), smallPrint(model.description)]],
  ["Engine", (model) => model.engine],
  ["Predicts", (model) => some(model.target_names ?? [], 2)],
  [
    "Samples × features",
    (model) => `${model.n_samples.toLocaleString("en")} × ${model.n_features.toLocaleString("en")}`,
  ],
  ["Held-out", heldOut],
  ["Verdict", verdictOf],
  ["Trained", (model) => moment(model.created_at)],
  ["Use", (model) => (model.retired_at ? badge("poor", "retired") : predictLink(model))],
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
