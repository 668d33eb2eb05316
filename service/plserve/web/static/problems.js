// Shows an error beside the field at fault.

import { Problem } from "./api.js";
import { controlFor, isOption, prose } from "./words.js";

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

const optionsIn = (text) =>
  [...text.matchAll(/`(\w+)/g)].map(([, name]) => controlFor(name)).filter(isOption);

function show(problem, places, focus) {
  const fields = places.flatMap((place) => [...place.querySelectorAll("[data-field]")]);
  const fieldOf = (name) =>
    fields.find((each) => each.dataset.field === name && !each.closest("[hidden]"));
  // Advice is of use only if its field is here, and then that field must be in sight.
  const followable = (text) => optionsIn(text).some(fieldOf) || !optionsIn(text).length;
  const [cause, ...advice] = problem.message.split(/(?<=\.) (?=[A-Z`])/);
  const message = [cause, ...advice.filter(followable)].join(" ");
  const field = fieldOf(controlFor(problem.field));
  for (const named of [field, ...optionsIn(message).map(fieldOf)]) {
    named?.closest("details")?.setAttribute("open", "");
  }
  const line = field?.querySelector(":scope > .problem") ?? places[0].querySelector(".general");
  line.textContent = prose(message);
  const control = field?.querySelector("input, select, button");
  control?.setAttribute("aria-invalid", "true");
  if (focus) {
    control?.focus({ preventScroll: true });
    line.scrollIntoView({ block: "center" });
  }
}
