// Shows the view that the address names, such as #train, #predict/octane or #report/ID.

import "./train.js";
import { openCompare } from "./compare.js";
import { byId } from "./dom.js";
import { openHistory } from "./history.js";
import { adoptJobs } from "./jobs.js";
import { askForKey } from "./key.js";
import { closeReport, openReport } from "./model.js";
import { openModels } from "./models.js";
import { openMonitor } from "./monitor.js";
import { openPredict } from "./predict.js";

const OPENERS = new Map([
  ["train", null],
  ["compare", openCompare],
  ["predict", openPredict],
  ["history", openHistory],
  ["monitor", openMonitor],
  ["models", openModels],
  ["report", openReport],
]);

function showView() {
  // IDs and aliases hold nothing that an address would escape.
  const [named, ref = ""] = location.hash.slice(1).split("/");
  const view = OPENERS.has(named) ? named : "train";
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(view);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view === "report" ? "models" : view}` ? "page" : null;
  }
  const heading = document.querySelector("main > :not([hidden]) h1");
  document.title = `${heading.textContent} · plserve`;
  closeReport();
  OPENERS.get(view)?.(ref);
  return heading;
}

window.addEventListener("hashchange", () => {
  showView().focus();
  window.scrollTo(0, 0);
});

byId("change-key").addEventListener("click", async () => {
  if (!(await askForKey())) return;
  showView();
  adoptJobs();
});
showView();
adoptJobs();
