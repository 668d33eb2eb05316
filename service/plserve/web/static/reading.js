// A model's report inside the page. A link could not carry the key, so it is fetched.

import { call, modelPath } from "./api.js";
import { byId, download, fill, h, latestOnly } from "./dom.js";
import { showingProblems } from "./problems.js";

const [place, saving, predicting] = ["report-frame", "download-report", "predict-with"].map(byId);

export const openReport = latestOnly((signal, ref) =>
  showingProblems([byId("report")], async () => {
    saving.hidden = predicting.hidden = true;
    const waiting = h("p", { class: "aside", role: "status" }, "Building the report…");
    fill(place, waiting);
    const reply = await call(`${modelPath(ref)}/report`, { signal }).finally(() =>
      waiting.remove(),
    );
    const srcdoc = await reply.text();
    // The sandbox keeps the report away from the page and its key.
    fill(
      place,
      h("iframe", { title: "Model report", sandbox: "allow-scripts allow-downloads", srcdoc }),
    );
    saving.onclick = () =>
      download(new Blob([srcdoc], { type: "text/html" }), `report-${ref}.html`);
    predicting.href = `#predict/${encodeURIComponent(ref)}`;
    saving.hidden = predicting.hidden = false;
  }),
);

/** Frees the report's plots, of which a browser allows only a few in 3-D. */
export const closeReport = () => fill(place);

window.addEventListener("message", ({ source, data }) => {
  const frame = place.querySelector("iframe");
  if (source === frame?.contentWindow) frame.style.height = `${Number(data.reportHeight) + 2}px`;
});
