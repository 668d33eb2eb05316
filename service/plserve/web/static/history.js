// The record of predictions, searched by sample.

import { call, json, modelPath, withQuery } from "./api.js";
import { modelChooser } from "./chooser.js";
import { byId, download, latestOnly, reportLink, smallPrint } from "./dom.js";
import { anyOf, arrange, field, text, valuesOf } from "./field.js";
import { moment } from "./format.js";
import { listing } from "./listing.js";
import { showingProblems } from "./problems.js";
import { referenceOf, resultOf, statusBadge } from "./results.js";

const view = byId("history");
const models = new Map(); // by ID: the promise of its summary, for its targets and classes
const filters = {
  sample_id: field("sample_id", text({ type: "search", placeholder: "The whole ID" }), {
    label: "Sample",
  }),
  model_id: modelChooser("history", { any: true }),
  instrument: field("instrument", text({ placeholder: "any" })),
  status: field("status", anyOf(["ok", "review", "rejected"]), { label: "Verdict" }),
  since: field("since", day("00:00"), { label: "From" }),
  until: field("until", day("23:59:59.999"), { label: "To" }),
};

/** A day in the user's time zone, in which the list shows its times too. */
function day(time) {
  const input = text({ type: "date" });
  input.element.max = "9999-12-31";
  return { ...input, get: () => input.get() && new Date(`${input.get()}T${time}`).toISOString() };
}

/** A name stands for all the models that have had it. */
function query() {
  const { model_id, ...others } = valuesOf(filters);
  if (!model_id) return others;
  return { ...others, [/^m-[0-9a-f]{20}$/.test(model_id) ? "model_id" : "alias"]: model_id };
}

async function withModel(record) {
  const id = record.model_id;
  if (!models.has(id)) {
    // A record outlives an erased model, and then shows its result without the target's name.
    const unnamed = () => void models.delete(id);
    models.set(id, json(modelPath(id)).catch(unnamed));
  }
  return { ...record, model: (await models.get(id)) ?? {} };
}

const origin = ({ caller, instrument }) => `by ${caller}${instrument ? ` on ${instrument}` : ""}`;
const search = listing(view, {
  path: "predictions",
  query,
  enrich: withModel,
  noun: "prediction",
  none: "Nothing yet. Each predicted sample that has an ID will be here.",
  columns: [
    ["Sample", ({ sample_id }) => sample_id],
    ["Verdict", ({ status }) => statusBadge(status)],
    ["Result", (record) => resultOf(record, record.model)],
    ["Reference", (record) => referenceOf(record, record.model)],
    ["Model", ({ model_id, alias }) => [reportLink(model_id), smallPrint(alias)]],
    ["When", (record) => [moment(record.at), smallPrint(origin(record))]],
  ],
});

export const openHistory = latestOnly((signal, ref) =>
  showingProblems([view], async () => {
    await filters.model_id.load(ref, signal);
    await search();
  }),
);

arrange(filters, [[view.querySelector("form")]]);
byId("download-history").addEventListener("click", () =>
  showingProblems([view], async () => {
    const headers = { Accept: "text/csv" };
    const reply = await call(withQuery("predictions", query()), { headers });
    download(await reply.blob(), "history.csv");
  }),
);
