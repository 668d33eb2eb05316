// A form of modelling options that hides nothing: a line under its button lists all that is set.

import { button, fill } from "./dom.js";
import { arrange, setValues, valuesOf } from "./field.js";
import { currentTable, tableCard } from "./table.js";
import { listed } from "./words.js";

const ABOUT_THE_TARGET = ["task", "classes", "positive_class", "exclude_labels"];

/** `fieldsOf(values)` makes the fields, and `places` says where they go, the open part first. */
export function optionsForm(form, fieldsOf, places) {
  const state = {
    typed: {}, // by the user; they outlast a change of engine or of data
    lent: {}, // by a comparison; they last only as long as its data
    table: currentTable(),
  };
  let fields;

  function render() {
    const values = { ...state.typed, ...state.lent };
    fields = fieldsOf(values);
    setValues(fields, values);
    arrange(fields, places);
    summarise();
  }

  function summarise() {
    const [[, inSight]] = places;
    const others = Object.entries(valuesOf(fields)).filter(([name]) => !inSight.includes(name));
    function reset() {
      for (const [name] of others) state.typed[name] = state.lent[name] = undefined;
      render();
      form.querySelector(".primary").focus();
    }
    const line = `Also set: ${listed(Object.fromEntries(others))}. `;
    const resetter = button("Reset these", reset, { class: "quiet" });
    fill(form.querySelector(".in-use"), others.length > 0 && [line, resetter]);
  }

  function edited({ target }) {
    const name = target.closest("[data-field]").dataset.field;
    if (!fields[name]?.element.contains(target)) return; // a replaced field, as it loses the focus
    state.typed[name] = fields[name].get();
    delete state.lent[name];
    if (name !== "engine") return summarise();
    render();
    fields.engine.element.querySelector("select").focus();
  }

  function followTable({ detail: table }) {
    const otherFiles = table.files !== state.table.files;
    const otherTarget = state.table.target && table.target !== state.table.target;
    state.table = table;
    if (otherFiles) state.lent = {};
    for (const name of otherTarget ? ABOUT_THE_TARGET : []) {
      delete state.typed[name];
      delete state.lent[name];
    }
    if (otherFiles || otherTarget) render();
  }

  for (const type of ["input", "change"]) form.addEventListener(type, edited);
  tableCard.addEventListener("tablechange", followTable);
  render();
  return {
    values: () => valuesOf(fields),
    lend(values) {
      state.lent = values;
      render();
    },
    forget(name) {
      delete state.typed[name];
      fields[name].set();
    },
  };
}
