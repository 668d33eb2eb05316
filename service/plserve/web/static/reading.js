// A model's report inside the page. A link could not carry the key, so it is fetched.

import { call, modelPath } from "./api.js";
import { byId, download, fill, h, latestOnly } from "./dom.js";
import { showingProblems } from "./problems.js";

const [place, saving, predicting] = ["report-frame", "download-report", "predict-with"].map(byId);

export const openReport = latestOnly((signal, ref) =>
  showingProblems([byId("report")], async () => {
    const waiting = h("p", { class: "aside", role: "status" }, "Building the report…");
    fill(place, waiting);
    // A `predict` key lists models but may not see their reports, so ask for another.
    const request = { signal, askOn: [401, 403] };
    const reply = await call(`${modelPath(ref)}/report`, request).finally(() => waiting.remove());
    const srcdoc = await reply.text();
    // The sandbox keeps the report away from the page and its key.
    const sandbox = "allow-scripts allow-downloads allow-modals";
    const frame = h("iframe", { title: "Model report", sandbox, srcdoc });
    fill(place, frame);
    // Printed as part of the page, a frame is cut through its figures.
    byId("print-report").onclick = () => frame.contentWindow.postMessage("print", "*");
    saving.onclick = () =>
      download(new Blob([srcdoc], { type: "text/html" }), `report-${ref}.html`);
    predicting.href = `#predict/${encodeURIComponent(ref)}`;
  }),
);

/** Frees the report's plots, of which a browser allows only a few in 3-D. */
export const closeReport = () => fill(place);

window.addEventListener("message", ({ source, data }) => {
  const frame = place.querySelector("iframe");
  if (source === frame?.contentWindow) frame.style.height = `${Number(data.reportHeight) + 2}px`;
});
