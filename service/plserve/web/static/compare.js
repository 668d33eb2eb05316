// Several engines on the same folds, and which of them can be told from the best.

import { json } from "./api.js";
import { fieldsFor } from "./controls.js";
import { badge, button, byId, dataTable, fill, h, warningList } from "./dom.js";
import { field, fileChoice } from "./field.js";
import { largestClass, number, percent, some } from "./format.js";
import { dataNameOf, jobPath, runJob } from "./jobs.js";
import { optionsForm } from "./options.js";
import { showingProblems } from "./problems.js";
import schemas from "./schemas.js";
import { currentTable, tableCard, tableFields } from "./table.js";
import { trainOptions } from "./train.js";
import { spelt } from "./words.js";

const LEAST_GAIN = 0.1;
const LONGEST_NAME = 100;
// A comparison says nothing about these, so they stay as they are on the Train tab.
const NOT_COMPARED = [
  "permutations",
  "nested",
  "cv",
  "alpha",
  "confidence",
  "threshold",
  "positive_class",
];

const form = byId("compare");
const state = {
  editions: new Map(), // by job ID: the edition of the data that it compared on
  shownOn: null, // the edition of the data under which a result was last shown
};
const fieldsOf = () => ({
  ...fieldsFor(schemas.compare),
  test: field("test", fileChoice(), {
    help: "A table of other samples, laid out like the first, to judge on instead of folds.",
  }),
});
const options = optionsForm(form, fieldsOf, [
  [byId("compare-main"), ["candidates"]],
  [byId("compare-more")],
]);

/** The share of a guess's errors that a candidate avoids. */
function gainOverGuessing(metrics, statistic) {
  if (statistic === "rmse") return Math.max(...metrics.r2);
  const guess = statistic === "accuracy" ? largestClass(metrics) : 1 / metrics.confusion.length;
  return (metrics[statistic] - guess) / (1 - guess);
}

function standing({ metrics, difference_from_best: { mean, lower, upper } }, statistic) {
  if (gainOverGuessing(metrics, statistic) < LEAST_GAIN) {
    return badge("poor", "little or no use");
  }
  if (mean === 0) return badge("neutral", "best");
  if (lower === null) return badge("neutral", "behind");
  return lower <= 0 && upper >= 0
    ? badge("neutral", "not clearly worse")
    : badge("caution", "worse");
}

function adopt(candidate) {
  const own = Object.entries(candidate.options).filter(([name]) => !NOT_COMPARED.includes(name));
  trainOptions.lend(Object.fromEntries(own));
  location.hash = "train";
}

function columnsFor({ statistic, classes }, adoptable) {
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
  const next = ["Next", (result) => button("Train this", () => adopt(result), { class: "quiet" })];
  return [
    ["Candidate", ({ name }) => name],
    ["Standing", (result) => standing(result, statistic)],
    [classes ? "Points from the best" : "Error above the best", difference],
    ...metrics,
    ...(adoptable ? [next] : []),
  ];
}

function show({ job_id, result: comparison }) {
  state.shownOn = currentTable().edition;
  const current = state.editions.get(job_id) === state.shownOn;
  const distance = (result) => Math.abs(result.difference_from_best.mean);
  const ranked = comparison.results.toSorted((a, b) => distance(a) - distance(b));
  const title = h("h2", { tabindex: -1 }, `Comparison on ${dataNameOf(job_id) ?? "other data"}`);
  const baseline = comparison.classes && percent(largestClass(ranked[0].metrics));
  const reading =
    (baseline ? `Always answering the largest class scores ${baseline}. ` : "") +
    `Ranked on held-out samples by ${comparison.statistic.replace("_", " ").replace("rmse", "RMSE")}. ` +
    "Where the 95% interval in brackets spans 0, these data cannot tell a candidate from the best. " +
    "The winner's own figure is a little optimistic, because it was picked for winning.";
  fill(
    byId("comparison"),
    h(
      "section",
      { class: "card" },
      title,
      !current && h("p", { class: "aside" }, "It ran on other data or roles than those above."),
      warningList(comparison.warnings),
      h("div", { class: "scrolling" }, dataTable(ranked, columnsFor(comparison, current))),
      h("p", { class: "aside" }, reading),
    ),
  );
  title.focus();
}

/** Shows the result of a job that ended out of sight. */
export const openCompare = (id) =>
  id &&
  showingProblems([form], async () => {
    const job = await json(jobPath(id));
    if (job.kind === "compare" && job.result) show(job);
  });

/** A candidate of one's own is named after what was set for it. */
const named = (candidate) => ({ name: spelt(candidate).slice(0, LONGEST_NAME), ...candidate });

form.addEventListener("submit", (event) => {
  event.preventDefault();
  fill(byId("comparison"));
  showingProblems([form, tableCard], async () => {
    const { variables: _, ...sent } = { ...(await tableFields()), ...options.values() };
    const job = await runJob(form, "compare", { ...sent, candidates: sent.candidates?.map(named) });
    state.editions.set(job.job_id, job.edition);
    if (job.result && job.awaited) show(job);
  });
});

// A comparison says nothing about other data, or another target.
tableCard.addEventListener("tablechange", ({ detail }) => {
  if (detail.edition !== state.shownOn) fill(byId("comparison"));
});
