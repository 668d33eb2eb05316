// The data to train or compare on: how the service understands them, and the user's corrections.

import { Problem, call, json, upload } from "./api.js";
import { fieldsFor } from "./controls.js";
import { bullets, byId, fill, h, latestOnly } from "./dom.js";
import { dropZone } from "./drop.js";
import {
  arrange,
  choice,
  field,
  fileChoice,
  nameChoice,
  nameList,
  text,
  valuesOf,
} from "./field.js";
import { filesName } from "./format.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { idsOf, replicatesOf, rolesOf, shapeOf, spectraOf } from "./understood.js";
import { labelFor, listed, prose, spelt } from "./words.js";

const EXAMPLE = "colon.csv.gz";
const ROLES = ["target", "group_column", "batch_column", "weight_column", "id_column"];
const COLUMNS = [...ROLES, "features", "last_feature", "ignore"];
const LAYOUT = [
  "orientation",
  "sheet",
  "signal",
  "sample_columns",
  "header",
  "decimal",
  "encoding",
];
const DETAILS = [
  "features",
  "last_feature",
  "ignore",
  "variables",
  "id_column",
  "batch_column",
  "weight_column",
  "exclude_samples",
];

export const tableCard = byId("table");
const state = {
  files: [],
  edition: 0, // counts every change, so that a result can be matched to its data
  reading: null, // the preview that is under way
  found: null, // the preview of the present edition
  ends: null, // the first and the last feature where none are chosen
  inherited: new Set(), // choices made for other data, which may not fit these
  cleared: {}, // those that did not fit
  suggestTarget: false,
};

const declared = (name, control) => field(name, control, { help: schemas.table[name].description });
const variableSheet = choice();
const fields = {
  ...fieldsFor(schemas.table),
  target: declared("target", nameList("Target")),
  samples: field("samples", fileChoice(), {
    help: "Only if the target is in another file. It is joined on the sample IDs.",
  }),
  group_column: field("group_column", nameChoice(), {
    help: "Such as the patient, if one gave several samples. A group is held out whole.",
  }),
  batch_column: declared("batch_column", nameChoice()),
  weight_column: declared("weight_column", nameChoice()),
  id_column: field("id_column", nameChoice()),
  features: field("features", text(), { label: "First feature" }),
  last_feature: field("last_feature", text()),
  orientation: field("orientation", nameChoice()),
  sheet: field("sheet", nameChoice()),
  signal: declared("signal", nameChoice()),
  variables: field("variables", fileChoice({ or: variableSheet }), {
    help: "A table with a label for each feature, for the report's plots.",
  }),
};

/** What a form needs to know of the data. It is also the detail of each "tablechange" event. */
export const currentTable = () => ({
  edition: state.edition,
  files: state.files,
  name: state.files.length ? filesName(state.files) : "",
  target: fields.target.get()?.join("\n"),
});

/** The files and the fields that say how to read them, once they have been read. */
export async function tableFields() {
  if (!state.files.length) throw new Problem({ field: "file", detail: "Choose your data first." });
  while (state.reading) await state.reading.catch(() => {});
  if (!state.found) await read();
  // The orientation is the one shown, which the service need not find again without a target.
  return { orientation: state.found.orientation, ...chosenFields() };
}

function chosenFields() {
  const { features: first, last_feature: last, ...rest } = valuesOf(fields);
  const { ends } = state;
  const span = ends && `${first ?? ends.first_feature}:${last ?? ends.last_feature}`;
  return { file: state.files, ...rest, features: (first || last) && span ? span : undefined };
}

function announce() {
  tableCard.dispatchEvent(new CustomEvent("tablechange", { detail: currentTable() }));
}

function refresh() {
  Object.assign(state, { edition: state.edition + 1, found: null });
  announce();
  showingProblems([tableCard], read, { focus: false });
}

function useFiles(files) {
  const inherited = new Set(Object.keys(valuesOf(fields)));
  Object.assign(state, { files, inherited, ends: null, cleared: {}, suggestTarget: true });
  showFiles(files);
  byId("example-offer").hidden = true;
  byId("understood").hidden = false;
  offerChoices(null);
  describe(null);
  refresh();
}

const read = latestOnly(async (signal) => {
  tableCard.ariaBusy = true;
  byId("read-again").hidden = true;
  try {
    state.found = await (state.reading = settledPreview(signal));
    state.inherited.clear();
  } finally {
    if (!signal.aborted) {
      state.reading = tableCard.ariaBusy = null;
      byId("read-again").hidden = Boolean(state.found);
      describe(state.found);
      announce();
    }
  }
  if (state.found.problem) throw new Problem({ field: "file", detail: state.found.problem });
});

/** Previews until no choice is left to clear or to propose. */
async function settledPreview(signal) {
  const { exclude_samples: _, ...sent } = chosenFields();
  let found;
  try {
    found = await json("preview", upload(sent, { signal }));
  } catch (problem) {
    if (!clearMisfit(problem)) throw problem;
    return settledPreview(signal);
  }
  if (!sent.features) state.ends = found.columns;
  offerChoices(found);
  const again = proposeTarget(found) || chosenFields().features !== sent.features;
  return again ? settledPreview(signal) : found;
}

/** Clears an inherited choice that names something which these data lack. */
function clearMisfit({ code, field: name }) {
  const lacking = name === "sheet" || String(code).startsWith("unknown_");
  const named = name === "features" ? ["features", "last_feature"] : [name];
  if (!lacking || !named.some((each) => state.inherited.has(each))) return false;
  // Without its target this is another study, whose files may be laid out in another way.
  if (name === "target") named.push(...LAYOUT, "exclude_samples");
  for (const each of named.filter((each) => state.inherited.delete(each))) {
    state.cleared[each] = fields[each].get();
    fields[each].set();
  }
  return true;
}

/** A lone column of text without a role is nearly always the classes. */
function proposeTarget({ text_columns, columns: { id, group, batch } }) {
  const free = text_columns.filter((name) => ![id, group, batch].includes(name));
  const proposes = state.suggestTarget && !fields.target.get() && free.length === 1;
  state.suggestTarget = false;
  if (proposes) fields.target.set(free);
  return proposes;
}

/** Fills the lists. Their first entries show what the service chooses by default. */
function offerChoices(found) {
  const allColumns = !found || found.column_names.length === found.n_columns;
  const pairs = (names = []) => [...new Set(names)].filter(Boolean).map((name) => [name, name]);
  const columns = pairs(found ? [...found.labels, ...found.column_names] : []);
  function offer(name, finding, choices, complete) {
    const told = finding && fields[name].get() === undefined;
    const first = [undefined, told ? `${finding} (found)` : "automatic"];
    fields[name].offer([first, ...choices], complete);
  }
  offer("id_column", found && idsOf(found.columns), columns, allColumns);
  offer("orientation", found?.orientation, pairs(["rows", "columns"]), true);
  // If the first sheet holds no table, or no signal is plain, there is no preview to list them.
  offer("sheet", found?.sheet, pairs(found?.sheets), Boolean(found));
  offer("signal", found?.spectra?.signal, pairs(found?.signals), Boolean(found));
  fields.sheet.element.hidden = found?.sheets.length < 2 && !fields.sheet.get();
  fields.signal.element.hidden = found?.signals.length === 0 && !fields.signal.get();
  variableSheet.offer([[undefined, "or a sheet of this workbook"], ...pairs(found?.sheets)]);
  variableSheet.element.hidden = !(found?.sheets.length > 1 || variableSheet.get());
  for (const name of ROLES.filter((role) => role !== "id_column")) {
    const unchosen = (name === "group_column" && found && replicatesOf(found)) || "none";
    fields[name].offer([[undefined, unchosen], ...columns], allColumns);
  }
  fields.features.suggest(found?.column_names ?? [], state.ends?.first_feature);
  fields.last_feature.suggest(found?.column_names ?? [], state.ends?.last_feature);
  fields.id_column.explain(found ? `${found.sample_ids.join(", ")}…` : "");
}

const NO_VALUES =
  "These data hold only spectra. Choose the table with the values to predict as the “Sample sheet”.";
const onlySpectra = ({ spectra, n_columns, n_features, columns }) =>
  spectra && !columns.target.length && n_columns <= n_features + (columns.id === null ? 0 : 1);

function describe(found) {
  const others = Object.entries(valuesOf(fields)).filter(([name]) => !ROLES.includes(name));
  const cleared = Object.entries(state.cleared).map(
    ([name, value]) =>
      `“${labelFor(name)}” was ${spelt(value)}, which does not fit these data. It is now cleared.`,
  );
  const notes = [...cleared, ...(found?.warnings ?? []).map(prose)];
  if (found && onlySpectra(found) && !fields.samples.get()) notes.push(NO_VALUES);
  fill(byId("table-shape"), found && shapeOf(found));
  fill(
    byId("table-roles"),
    found && rolesOf(found),
    others.length > 0 && h("span", {}, listed(Object.fromEntries(others))),
  );
  fill(byId("table-notes"), bullets(notes));
  fill(byId("table-spectra"), found && spectraOf(found));
}

const showFiles = dropZone(byId("table-drop"), "Drop your data here", useFiles);
arrange(fields, [
  [byId("table-main"), ["target", "samples", "group_column"]],
  [byId("table-layout")],
  [byId("table-more"), DETAILS],
]);
byId("understood").addEventListener("change", ({ target }) => {
  const changed = target.closest("[data-field]").dataset.field;
  if (changed === "samples" || LAYOUT.includes(changed)) {
    const inherited = new Set(COLUMNS.filter((name) => fields[name].get()));
    Object.assign(state, { inherited, ends: null, suggestTarget: true });
  }
  state.inherited.delete(changed);
  delete state.cleared[changed];
  refresh();
});
byId("read-again").addEventListener("click", refresh);
byId("example").addEventListener("click", () =>
  showingProblems([tableCard], async () => {
    useFiles([new File([await (await call(`static/${EXAMPLE}`)).blob()], EXAMPLE)]);
    tableCard.querySelector("select").focus();
  }),
);
