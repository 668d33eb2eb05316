// The options of a new model, and training it.

import { fieldsFor } from "./controls.js";
import { byId, h } from "./dom.js";
import { arrange, choice, field, setValues, valuesOf } from "./field.js";
import { runJob } from "./jobs.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { tableCard, tableFields } from "./table.js";

const FIRST = [
  "engine",
  "n_components",
  "kernel",
  "scale",
  "permutations",
  "preprocess",
  "alias",
  "description",
];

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
    const href = `#report/${model.model_id}`;
    // Open the report only if the user is still on this tab.
    if (!form.hidden) location.hash = href;
    else
      form
        .querySelector(".actions")
        .append(h("a", { class: "job", href }, "Done: read the report"));
  });
});

useOptions({});
