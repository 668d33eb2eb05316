// Shows an error beside the field at fault.

import { Problem } from "./api.js";
import { prose } from "./format.js";

// The service names the parts of the data; on the page they are a table and its columns.
const CONTROLS = {
  X: "file",
  feature_names: "file",
  y: "target",
  target_names: "target",
  sample_ids: "id_column",
  groups: "group_column",
  batches: "batch_column",
  sample_weight: "weight_column",
};

/** Runs `work`. A Problem shows beside its field in `places`, or else in the first place. */
export async function showingProblems(places, work, { focus = true } = {}) {
  for (const place of places) {
    place.querySelectorAll(".problem").forEach((line) => line.replaceChildren());
    place.querySelectorAll("[aria-invalid]").forEach((c) => c.removeAttribute("aria-invalid"));
  }
  try {
    await work();
  } catch (error) {
    if (error instanceof Problem) show(error, places, focus);
    else if (error.name !== "AbortError") throw error;
  }
}

function show(problem, places, focus) {
  const name = Object.hasOwn(CONTROLS, problem.field) ? CONTROLS[problem.field] : problem.field;
  const field = places
    .flatMap((place) => [...place.querySelectorAll("[data-field]")])
    .find((each) => each.dataset.field === name && !each.closest("[hidden]"));
  const line = field?.querySelector(":scope > .problem") ?? places[0].querySelector(".general");
  const noTarget = problem.code === "missing_field" && name === "target";
  line.textContent = noTarget ? "Choose the column to predict." : prose(problem.message);
  field?.closest("details")?.setAttribute("open", "");
  const control = field?.querySelector("input, select, button");
  control?.setAttribute("aria-invalid", "true");
  if (focus) {
    control?.focus({ preventScroll: true });
    line.scrollIntoView({ block: "center" });
  }
}
