// One model: its report, and what can be done with it. A link could not carry the key, so the
// report is fetched.

import { call, json, modelPath } from "./api.js";
import { badge, button, byId, download, fill, h, latestOnly } from "./dom.js";
import { giveName, removeName, restore, retire } from "./manage.js";
import { showingProblems } from "./problems.js";

const [place, actions, names] = ["report-frame", "report-actions", "report-names"].map(byId);

export const openReport = latestOnly((signal, ref) =>
  showingProblems([byId("report")], async () => {
    const waiting = h("p", { class: "aside", role: "status" }, "Building the report…");
    fill(place, waiting);
    try {
      const model = await json(modelPath(ref), { signal });
      fill(names, namesOf(model));
      const srcdoc = await (await call(`${modelPath(model.model_id)}/report`, { signal })).text();
      // The sandbox keeps the report away from the page and its key.
      const sandbox = "allow-scripts allow-downloads allow-modals";
      const frame = h("iframe", { title: "Model report", sandbox, srcdoc });
      fill(place, frame);
      fill(actions, usesOf(model, frame));
    } finally {
      waiting.remove();
    }
  }),
);

function usesOf({ model_id: id, retired_at }, frame) {
  const save = () => download(new Blob([frame.srcdoc], { type: "text/html" }), `report-${id}.html`);
  const inService = [
    h("a", { href: `#monitor/${id}`, class: "button" }, "Monitor"),
    h("a", { href: `#predict/${id}`, class: "button primary" }, "Predict with this model"),
  ];
  return [
    // Printed as part of the page, a frame is cut through its figures.
    button("Print", () => frame.contentWindow.postMessage("print", "*")),
    button("Download report", save),
    ...(retired_at ? [] : inService),
  ];
}

function namesOf(model) {
  const action = (label, change) =>
    button(label, async () => (await change(model)) && openReport(model.model_id), {
      class: "quiet",
    });
  if (model.retired_at) return [badge("poor", "retired"), action("Restore", restore)];
  return [
    ...model.aliases.map((name) => badge("neutral", name)),
    action("Give a name", giveName),
    model.aliases.length ? action("Remove a name", removeName) : action("Retire", retire),
  ];
}

/** Also frees the report's plots, of which a browser allows only a few in 3-D. */
export const closeReport = () => [place, actions, names].forEach((part) => fill(part));

window.addEventListener("message", ({ source, data }) => {
  const frame = place.querySelector("iframe");
  if (source === frame?.contentWindow) frame.style.height = `${Number(data.reportHeight) + 2}px`;
});
