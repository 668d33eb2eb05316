// Corrects a model for a new or drifted instrument. The result is a new model.

import { Problem, json, modelPath, upload } from "./api.js";
import { fieldsFor, namingFields, readingFields } from "./controls.js";
import { badge, byId, dataTable, fill, h, reportLink, warningList } from "./dom.js";
import { dropZone } from "./drop.js";
import { arrange, field, fileChoice, valuesOf } from "./field.js";
import { count, number } from "./format.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";

const METHODS = {
  none: "As it was",
  bias: "Bias",
  slope_bias: "Slope and bias",
  spectral: "Spectral",
};

const AGAINST = {
  y: "their reference values",
  primary: "their results on the first instrument, so the model's own error comes on top",
};

const form = byId("adjust");
const state = { model: null, files: [] };
const fields = {
  samples: field("samples", fileChoice(), {
    help: "Only if the reference values are in another file.",
  }),
  primary: field("primary", fileChoice({ multiple: true }), {
    help: "These can stand in for reference values.",
  }),
  ...fieldsFor(schemas.adjust),
  ...namingFields(),
  ...readingFields(["target", "group_column", "exclude_samples"]),
  ...readingFields(),
};

export function offerAdjustment(model) {
  Object.assign(state, { model, files: [] });
  form.hidden = model.task !== "regression";
  for (const each of Object.values(fields)) each.set();
  showFiles();
  fill(byId("adjusted"));
}

function outcome({ model_id, target_names, warnings, adjustment }) {
  const { method, rmse, against, n_standards } = adjustment;
  const tried = Object.keys(METHODS).filter((name) => rmse[name]);
  const columns = tried.map((name) => [
    METHODS[name],
    (j) => [number(rmse[name][j], 3), " ", name === method && badge("good", "chosen")],
  ]);
  const basis = `RMSE of ${count(n_standards, "standard")} against ${AGAINST[against]}.`;
  return [
    dataTable([...target_names.keys()], [["Held-out error", (j) => target_names[j]], ...columns]),
    h("p", { class: "aside" }, basis),
    warningList(warnings),
    h(
      "p",
      { role: "status" },
      reportLink(model_id, "Read the new model's report"),
      ". To put it into use, press “Give a name” there. Until then the old model answers.",
    ),
  ];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showingProblems([form], async () => {
    const { model, files } = state;
    if (!files.length) throw new Problem({ field: "file", detail: "Choose the samples first." });
    const start = form.querySelector(".primary");
    const request = upload({ file: files, ...valuesOf(fields) });
    fill(byId("adjusted"));
    start.disabled = true;
    const adjusted = await json(`${modelPath(model.model_id)}/adjust`, request).finally(
      () => (start.disabled = false),
    );
    if (state.model !== model || state.files !== files) return;
    fields.alias.set();
    fill(byId("adjusted"), outcome(adjusted));
  });
});

const showFiles = dropZone(byId("adjust-drop"), "Drop the standards here", (files) => {
  state.files = files;
  fill(byId("adjusted"));
});
arrange(fields, [[byId("adjust-main"), ["samples", "primary"]], [byId("adjust-more")]]);
