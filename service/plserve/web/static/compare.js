// Several engines on the same folds, and which of them can be told from the best.

import { fieldsFor } from "./controls.js";
import { button, byId, dataTable, fill, h, warningList } from "./dom.js";
import { arrange, field, fileChoice, valuesOf } from "./field.js";
import { largestClass, number, percent, some } from "./format.js";
import { runJob } from "./jobs.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { tableCard, tableFields } from "./table.js";
import { useOptions } from "./train.js";

const LEAST_GAIN = 0.1;
const form = byId("compare");
const fields = {
  ...fieldsFor(schemas.compare),
  test: field("test", fileChoice(), {
    label: "Test set",
    help: "A table of other samples, laid out like the first, to judge on instead of folds.",
  }),
};

export const usePreprocessing = (steps) => fields.preprocess.set(steps);

/** The share of a guess's errors that a candidate avoids. */
function gainOverGuessing(metrics, statistic) {
  if (statistic === "rmse") return Math.max(...metrics.r2);
  const guess = statistic === "accuracy" ? largestClass(metrics) : 1 / metrics.confusion.length;
  return (metrics[statistic] - guess) / (1 - guess);
}

function standing({ metrics, difference_from_best: { mean, lower, upper } }, statistic) {
  if (gainOverGuessing(metrics, statistic) < LEAST_GAIN) {
    return h("span", { class: "badge poor" }, "little or no use");
  }
  if (mean === 0) return h("span", { class: "badge neutral" }, "best");
  if (lower === null) return h("span", { class: "badge neutral" }, "behind");
  return lower <= 0 && upper >= 0
    ? h("span", { class: "badge neutral" }, "not clearly worse")
    : h("span", { class: "badge caution" }, "worse");
}

function columnsFor({ statistic, classes }) {
  const gap = (value) => (statistic === "rmse" ? number(value, 3) : (100 * value).toFixed(1));
  function difference({ difference_from_best: { mean, lower, upper } }) {
    if (mean === 0) return "";
    return lower === null ? gap(mean) : `${gap(mean)} (${gap(lower)} to ${gap(upper)})`;
  }
  const each = (values) =>
    some(
      values.map((value) => number(value, 3)),
      3,
    );
  const metrics = classes
    ? [
        ["Accuracy", ({ metrics }) => percent(metrics.accuracy)],
        ["Balanced", ({ metrics }) => percent(metrics.balanced_accuracy)],
        ["Misclassified", ({ misclassified }) => some(misclassified, 3)],
      ]
    : [
        ["RMSE", ({ metrics }) => each(metrics.rmse)],
        ["R²", ({ metrics }) => each(metrics.r2)],
      ];
  const adopt = ({ options }) => {
    useOptions(options);
    location.hash = "train";
  };
  return [
    ["Candidate", ({ name }) => name],
    ["Standing", (result) => standing(result, statistic)],
    [classes ? "Points from the best" : "Error above the best", difference],
    ...metrics,
    ["Next", (result) => button("Train this", () => adopt(result), { class: "quiet" })],
  ];
}

function show(comparison, tested) {
  const distance = (result) => Math.abs(result.difference_from_best.mean);
  const ranked = comparison.results.toSorted((a, b) => distance(a) - distance(b));
  const title = h("h2", { tabindex: -1 }, tested ? "On the test set" : "On held-out samples");
  const baseline = comparison.classes && percent(largestClass(ranked[0].metrics));
  const reading =
    (baseline ? `Always answering the largest class scores ${baseline}. ` : "") +
    `Ranked by ${comparison.statistic.replace("_", " ").replace("rmse", "RMSE")}. ` +
    "Where the 95% interval in brackets spans 0, these data cannot tell a candidate from the best. " +
    "The winner's own figure is a little optimistic, because it was picked for winning.";
  fill(
    byId("comparison"),
    h(
      "section",
      { class: "card" },
      title,
      warningList(comparison.warnings),
      h("div", { class: "scrolling" }, dataTable(ranked, columnsFor(comparison))),
      h("p", { class: "aside" }, reading),
    ),
  );
  title.focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  fill(byId("comparison"));
  showingProblems([form, tableCard], async () => {
    const sent = { ...tableFields(), ...valuesOf(fields) };
    const comparison = await runJob(form, "compare", sent);
    if (comparison) show(comparison, "test" in sent);
  });
});

// A comparison says nothing about another table, or another target.
for (const type of ["change", "newtable"]) {
  tableCard.addEventListener(type, () => fill(byId("comparison")));
}
arrange(fields, ["candidates", "preprocess"], byId("compare-main"), byId("compare-more"));
