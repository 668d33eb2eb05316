// Shows the view that the address names: #train, #compare, #predict/ID, #models or #report/ID.

import "./compare.js";
import "./train.js";
import { byId } from "./dom.js";
import { loadExample } from "./example.js";
import { openModels } from "./models.js";
import { openPredict } from "./predict.js";
import { closeReport, openReport } from "./reading.js";

const OPENERS = new Map([
  ["train", null],
  ["compare", null],
  ["predict", openPredict],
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

byId("example").addEventListener("click", loadExample);
showView();
