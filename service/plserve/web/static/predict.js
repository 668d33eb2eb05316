// New samples: sending them to a model, and saving the answer.

import { Problem, call, upload } from "./api.js";
import { modelChooser } from "./chooser.js";
import { fieldsFor, readingFields } from "./controls.js";
import { byId, download, fill, h, latestOnly } from "./dom.js";
import { dropZone } from "./drop.js";
import { arrange, valuesOf } from "./field.js";
import { placementOf } from "./placement.js";
import { showingProblems } from "./problems.js";
import { resultsCard } from "./results.js";
import schemas from "./schemas.js";
import { listed } from "./words.js";

const view = byId("predict");
const state = {
  files: [],
  choices: "", // those that any result on the screen was asked with, as JSON
  answered: false, // whether these files have had a result, which is then in the history
};
const model = modelChooser("predict");
const fields = { model_id: model, ...fieldsFor(schemas.predict), ...readingFields() };

export const openPredict = latestOnly((signal, ref) =>
  showingProblems([view], async () => {
    await model.load(ref, signal).finally(changed);
  }),
);

/** A result never stands under other choices than its own. Only the user repeats a prediction. */
function changed() {
  const { model_id, instrument, average, ...others } = valuesOf(fields);
  fill(byId("predict-in-use"), listed(others) && `Also set: ${listed(others)}.`);
  if (JSON.stringify(valuesOf(fields)) !== state.choices) predict({ send: !state.answered });
}

const predict = latestOnly(async (signal, { send = true } = {}) => {
  const results = byId("predictions");
  fill(results);
  state.choices = JSON.stringify(valuesOf(fields));
  byId("predict-again").hidden = !state.files.length;
  if (!state.files.length || !send) return;
  await showingProblems([view], async () => {
    if (!model.get()) throw new Problem({ field: "model_id", detail: "Choose a model." });
    const sent = { file: state.files, ...valuesOf(fields) };
    const waiting = h("p", { class: "aside", role: "status" }, "Predicting…");
    fill(results, waiting);
    const reply = await call("predict", upload(sent, { signal })).finally(() => waiting.remove());
    const prediction = await reply.json();
    state.answered = byId("predict-again").hidden = true;
    const save = () => saveCsv(sent, prediction, reply.headers.get("X-Request-ID"));
    fill(results, resultsCard(prediction, sent.model_id, save));
    results.scrollIntoView();
    const placement = await placementOf(prediction, signal);
    signal.throwIfAborted();
    if (placement) results.append(h("section", { class: "card" }, placement));
  });
});

/** Asks the model that answered, as a retry of that call, so that nothing is recorded twice. */
const saveCsv = (sent, { model_id }, requestId) =>
  showingProblems([view], async () => {
    const headers = { Accept: "text/csv", "X-Request-ID": requestId };
    const reply = await call("predict", upload({ ...sent, model_id }, { headers }));
    // The name of the folder, or of the file without its extension.
    const stem = sent.file[0].name.replace(/\/.*|(\.\w+)?(\.gz)?$/i, "");
    download(await reply.blob(), `${stem}-predictions.csv`);
  });

dropZone(byId("predict-drop"), "Drop new samples here", (files) => {
  Object.assign(state, { files, answered: false });
  predict();
});
arrange(fields, [
  [byId("predict-main"), ["model_id", "instrument", "average"]],
  [byId("predict-more")],
]);
for (const { element } of Object.values(fields)) element.addEventListener("change", changed);
byId("predict-again").addEventListener("click", () => predict());
