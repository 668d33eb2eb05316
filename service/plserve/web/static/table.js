// The table to train or compare on: how the service understands it, and the user's corrections.

import { Problem, json, upload } from "./api.js";
import { fieldsFor } from "./controls.js";
import { button, byId, fill, h, latestOnly } from "./dom.js";
import { dropZone } from "./drop.js";
import { arrange, field, fileChoice, nameChoice, setValues, text, valuesOf } from "./field.js";
import { count, prose, some } from "./format.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";

export const tableCard = byId("table");
const ROLES = ["target", "id_column", "features", "last_feature", "orientation", "sheet"];
const COLUMN_CHOICES = [
  "target",
  "id_column",
  "features",
  "last_feature",
  "group_column",
  "batch_column",
  "weight_column",
];
const declared = (name, control) => field(name, control, { help: schemas.table[name].description });

const fields = {
  samples: field("samples", fileChoice(), {
    label: "Sample sheet",
    help: "A second file with the targets and groups, joined on the sample IDs.",
  }),
  ...fieldsFor(schemas.table),
  group_column: declared("group_column", nameChoice()),
  batch_column: declared("batch_column", nameChoice()),
  weight_column: declared("weight_column", nameChoice()),
  target: declared("target", targetList()),
  id_column: field("id_column", nameChoice()),
  features: field("features", text(), { label: "First feature" }),
  last_feature: field("last_feature", text()),
  orientation: field("orientation", nameChoice()),
  sheet: field("sheet", nameChoice()),
};
let file = null;
let ends = {}; // the first and the last feature where none are chosen
let orientation; // as shown, which the service need not find again without a target

/** The table and the fields that say how to read it. */
export const tableFields = () => ({ orientation, ...chosenFields() });

function chosenFields() {
  if (!file) throw new Problem({ field: "file", detail: "Choose a table first." });
  const { features: first, last_feature: last, ...rest } = valuesOf(fields);
  const span = `${first ?? ends.first_feature}:${last ?? ends.last_feature}`;
  return { file, ...rest, features: first || last ? span : undefined };
}

export function useTable(chosen, target) {
  file = chosen;
  tableCard.dispatchEvent(new Event("newtable"));
  showName(file.name);
  setValues(fields, {});
  offerChoices(null);
  fields.target.set(target);
  byId("example-offer").hidden = true;
  return preview({ suggestTarget: !target });
}

const preview = latestOnly((signal, { suggestTarget = false } = {}) =>
  showingProblems([tableCard], () => read(signal, suggestTarget), { focus: false }),
);

async function read(signal, suggestTarget) {
  byId("understood").hidden = false;
  fill(byId("table-shape"), "Reading…");
  fill(byId("table-notes"));
  const { exclude_samples: _, ...sent } = chosenFields();
  let found;
  try {
    found = await json("preview", upload(sent, { signal }));
  } finally {
    if (!signal.aborted) fill(byId("table-shape"));
  }
  if (!sent.features) ends = found.columns;
  offerChoices(found);
  // A lone column of text beside the IDs is nearly always the classes.
  const labels = found.text_columns.filter((name) => name !== found.columns.id);
  if (suggestTarget && labels.length === 1) {
    fields.target.set(labels);
    return read(signal, false);
  }
  describe(found);
  if (found.problem) throw new Problem({ field: "file", detail: found.problem });
}

/** Fills the lists. Their first entries show what the service chooses by default. */
function offerChoices(found) {
  orientation = found?.orientation;
  const allColumns = !found || found.column_names.length === found.n_columns;
  const pairs = (names = []) => names.filter(Boolean).map((name) => [name, name]);
  const columns = pairs(found?.column_names);
  function offer(name, finding, choices, complete) {
    const told = found && fields[name].get() === undefined;
    const first = [undefined, told ? `${finding} (found)` : "automatic"];
    fields[name].offer([first, ...choices], complete);
  }
  const id = found?.columns.id;
  const ids = id === null ? "row numbers" : id || "the unnamed first column";
  offer("id_column", ids, columns, allColumns);
  offer("orientation", found?.orientation, pairs(["rows", "columns"]), true);
  // If a workbook's first sheet holds no table, there is no preview, so a name can be typed.
  offer("sheet", found?.sheet, pairs(found?.sheets), Boolean(found));
  fields.sheet.element.hidden = found ? found.sheets.length < 2 : !/\.xls.$/i.test(file.name);
  for (const name of ["target", "group_column", "batch_column", "weight_column"]) {
    fields[name].offer([[undefined, "none"], ...columns], allColumns);
  }
  fields.features.suggest(found?.column_names ?? [], found && ends.first_feature);
  fields.last_feature.suggest(found?.column_names ?? [], found && ends.last_feature);
  fields.id_column.explain(found ? `${found.sample_ids.join(", ")}…` : "");
}

function describe({ n_samples, n_features, columns, warnings }) {
  const shape = `${count(n_samples, "sample")} × ${count(n_features, "feature")}`;
  const range =
    columns.first_feature && `, from ${columns.first_feature} to ${columns.last_feature}`;
  const ignored = columns.n_ignored > 0 && `. Left out: ${some(columns.ignored)}`;
  fill(byId("table-shape"), h("strong", {}, shape), range, ignored, ".");
  fill(
    byId("table-notes"),
    warnings.map((warning) => h("li", {}, prose(warning))),
  );
}

/** A list to choose from for each target, since a regression may have several. */
function targetList() {
  const element = h("div", { class: "stack" });
  let lists = [];
  let offered = [[[undefined, "none"]], true];
  function add(name) {
    const list = nameChoice();
    list.offer(...offered, name);
    list.element.setAttribute("aria-label", lists.length ? `Target ${lists.length + 1}` : "Target");
    lists.push(list);
    more.before(list.element);
    return list.element;
  }
  const more = button("Add another", () => add().focus(), { class: "quiet" });
  function set(names = [undefined]) {
    lists = [];
    fill(element, more);
    names.forEach(add);
  }
  function get() {
    const names = lists.map((list) => list.get()).filter((name) => name !== undefined);
    return names.length ? names : undefined;
  }
  function offer(choices, complete) {
    offered = [choices, complete];
    lists.forEach((list) => list.offer(choices, complete));
  }
  return { element, get, set, offer };
}

const showName = dropZone(byId("table-drop"), "Drop a table here", useTable);
arrange(fields, ROLES, byId("table-roles"), byId("table-more"));
byId("understood").addEventListener("change", ({ target }) => {
  const changed = target.closest("[data-field]").dataset.field;
  const otherColumns = ["orientation", "sheet", "header"].includes(changed);
  if (otherColumns) COLUMN_CHOICES.forEach((name) => fields[name].set());
  preview({ suggestTarget: otherColumns || (changed === "samples" && !fields.target.get()) });
});
