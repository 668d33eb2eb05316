// Whether a model still works: its state and charts, and the reference values that feed them.

import { json, modelPath, upload, withQuery } from "./api.js";
import { offerAdjustment } from "./adjust.js";
import { chartsOf } from "./charts.js";
import { modelChooser } from "./chooser.js";
import { readingFields } from "./controls.js";
import { badge, bullets, byId, dataTable, fill, h, latestOnly, smallPrint } from "./dom.js";
import { dropZone } from "./drop.js";
import { arrange, choice, field, text, valuesOf } from "./field.js";
import { count, number, some } from "./format.js";
import { showingProblems } from "./problems.js";
import { prose } from "./words.js";

const STATES = {
  ok: ["good", "no drift"],
  drifting: ["poor", "drifting"],
  too_few: ["neutral", "too early to tell"],
};
const stateOf = ({ state, in_doubt }) => (in_doubt ? ["caution", "in doubt"] : STATES[state]);
const LIMITS = { bias: ["Bias", "0 ± "], slope: ["Slope", "1 ± "], sep: ["SEP", "up to "] };

const [choiceCard, referenceCard] = ["monitor-choice", "references"].map(byId);
const state = {
  model: null, // the summary of the model that is shown
  references: [], // a table that was dropped, until the service has taken it
};
const chooser = modelChooser("monitor");
const instrument = field("instrument", choice());
const referenceFields = {
  instrument: field("instrument", text({ placeholder: "any" }), {
    label: "Only for the instrument",
  }),
  ...readingFields(["target", "id_column", "sheet", "encoding", "decimal", "missing_values"]),
};

export const openMonitor = latestOnly((signal, ref) =>
  showingProblems([choiceCard], async () => {
    await chooser.load(ref, signal);
    await look();
  }),
);

const look = latestOnly((signal) =>
  showingProblems([choiceCard], async () => {
    byId("monitored").hidden = true;
    if (!chooser.get()) return;
    const model = await json(modelPath(chooser.get()), { signal });
    if (model.model_id !== state.model?.model_id) useModel(model);
    await showFindings(signal);
    byId("monitored").hidden = false;
  }),
);

function useModel(model) {
  Object.assign(state, { model, references: [] });
  instrument.set();
  showReferences();
  fill(byId("receipt"));
  referenceCard.hidden = !model.task;
  offerAdjustment(model);
}

async function showFindings(signal) {
  const { model } = state;
  const read = (query) =>
    json(withQuery(`${modelPath(model.model_id)}/monitor`, query), { signal });
  const worst = await read({});
  const found =
    instrument.get() === undefined ? worst : await read({ instrument: instrument.get() });
  if (model !== state.model) return;
  const offered = worst.instruments.map((each) => [
    each.instrument ?? "",
    `${each.instrument ?? "not named"}: ${stateOf(each)[1]}`,
  ]);
  instrument.offer([[undefined, "the one in the worst state"], ...offered]);
  const basis = `${count(found.n_records, "prediction")}, ${found.n_references} with a reference value.`;
  fill(
    byId("findings"),
    h("h2", { role: "status" }, found.instrument ?? "State", badge(...stateOf(found))),
    h("ul", {}, bullets(found.reasons.map(prose))),
    h("p", { class: "aside" }, `The model ${model.model_id}: ${basis}`),
    found.checks && found.n_references > 0 && checksTable(found.checks, model.target_names),
    h("div", { class: "charts" }, chartsOf(found)),
  );
}

function checksTable(checks, names) {
  const columns = Object.entries(LIMITS).map(([name, [title, span]]) => [
    title,
    (j) => {
      const { value, limit, passed } = checks[j][name];
      if (passed === null) return `${number(value, 3)} (not tested)`;
      const outcome = passed ? badge("good", "pass") : badge("poor", "fail");
      return [`${number(value, 3)} `, outcome, smallPrint(span + number(limit, 3))];
    },
  ]);
  return dataTable([...checks.keys()], [["ISO 12099", (j) => names[j]], ...columns]);
}

const sendReferences = () =>
  showingProblems([referenceCard], async () => {
    if (!state.references.length) return;
    fill(byId("receipt"));
    const sent = { file: state.references, model_id: state.model.model_id };
    const receipt = await json("references", upload({ ...sent, ...valuesOf(referenceFields) }));
    const { matched, unmatched } = receipt;
    state.references = [];
    showReferences();
    fill(
      byId("receipt"),
      `${sent.file[0].name}: ${count(matched, "value")} joined a prediction.`,
      unmatched.length > 0 && ` These wait for their next prediction: ${some(unmatched, 10)}.`,
    );
    await showFindings();
  });

function onDrop(files) {
  state.references = files;
  sendReferences();
}

const invitation = "Drop reference values here";
const showReferences = dropZone(byId("references-drop"), invitation, onDrop, { oneTable: true });
arrange({ chooser, instrument }, [[byId("monitor-main")]]);
arrange(referenceFields, [[byId("references-main"), ["instrument"]], [byId("references-more")]]);
byId("monitor-main").addEventListener("change", () => look());
for (const { element } of Object.values(referenceFields)) {
  element.addEventListener("change", sendReferences);
}
