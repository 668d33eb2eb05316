// The options of a new model, and training it.

import { fieldsFor, namingFields } from "./controls.js";
import { byId } from "./dom.js";
import { choice, field } from "./field.js";
import { runJob } from "./jobs.js";
import { optionsForm } from "./options.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { tableCard, tableFields } from "./table.js";

const BEST = "auto";
const PURPOSES = { auto: "find the best model", pca: "explore, without a target" };
const ENGINES = [...new Set([BEST, ...Object.keys(schemas.engines)])];
const form = byId("train");

function fieldsOf({ engine = BEST }) {
  const { description, properties } = schemas.engines[engine];
  const offered = ENGINES.map((name) => [
    name,
    PURPOSES[name] ? `${name}: ${PURPOSES[name]}` : name,
  ]);
  return {
    engine: field("engine", choice(offered), { help: description }),
    ...fieldsFor(properties),
    ...namingFields(),
  };
}

export const trainOptions = optionsForm(form, fieldsOf, [
  [byId("train-main"), ["engine", "n_components", "kernel", "scale", "alias", "description"]],
  [byId("train-steps"), ["preprocess"]],
  [byId("train-clinic"), ["panel", "positive_class", "threshold", "class_weight"]],
  [byId("train-more")],
]);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showingProblems([form, tableCard], async () => {
    const sent = { ...(await tableFields()), ...trainOptions.values() };
    const { result: model, awaited } = await runJob(form, "train", sent);
    // The alias is taken now, so the next model cannot have it.
    if (model && trainOptions.values().alias === sent.alias) trainOptions.forget("alias");
    if (model && awaited) location.hash = `report/${model.model_id}`;
  });
});
