// The options of a new model, and training it.

import { call } from "./api.js";
import { fieldsFor } from "./controls.js";
import { byId } from "./dom.js";
import { arrange, choice, field, setValues, valuesOf } from "./field.js";
import { runJob } from "./jobs.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { tableCard, tableFields, useTable } from "./table.js";

const FIRST = ["engine", "n_components", "kernel", "scale", "permutations", "preprocess", "alias", "description"];
const COLON = {
  name: "colon.csv.gz",
  target: ["tissue"],
  options: { engine: "pls", preprocess: [{ step: "log" }, { step: "snv" }], permutations: 1000 },
};

const form = byId("train");
const engine = field("engine", choice(Object.keys(schemas.engines).map((name) => [name, name])));
const naming = fieldsFor(schemas.naming);
let options = {};

/** Shows the options of `values.engine`, set to `values`. */
export function useOptions(values) {
  engine.set(values.engine);
  const { description, properties } = schemas.engines[engine.get()];
  engine.explain(description);
  options = fieldsFor(properties);
  setValues(options, values);
  arrange({ engine, ...options, ...naming }, FIRST, byId("train-main"), byId("train-more"));
}

engine.element.addEventListener("change", () => {
  useOptions({ ...valuesOf(options), engine: engine.get() });
  engine.element.querySelector("select").focus();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showingProblems([form, tableCard], async () => {
    const fields = { ...tableFields(), ...valuesOf({ engine, ...options, ...naming }) };
    const model = await runJob(form, "train", fields);
    if (!model) return;
    // The alias is taken now, so the next model cannot have it.
    naming.alias.set();
    location.hash = `report/${encodeURIComponent(model.model_id)}`;
  });
});

/** Loads the Colon table, and returns the options that suit it. */
export async function loadExample() {
  const content = await (await call(`static/${COLON.name}`)).blob();
  useOptions(COLON.options);
  useTable(new File([content], COLON.name), COLON.target);
  return COLON.options;
}

useOptions({});
