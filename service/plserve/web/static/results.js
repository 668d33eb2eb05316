// Results and their verdicts, as Predict and History show them.

import { badge, button, dataTable, h, reportLink, smallPrint, warningList } from "./dom.js";
import { count, number, percent, resolved } from "./format.js";
import { prose } from "./words.js";

const MOST_ROWS = 500;
const MOST_RESPONSES = 60;
const MOST_SCORES = 6;
const TONES = { rejected: "poor", review: "caution", ok: "good" };

export const statusBadge = (status, prefix = "") => badge(TONES[status], prefix + status);

/** Named figures in a grid that wraps, so that any number of them fits a screen or a sheet. */
function figures(entries, most, noun) {
  const shown = entries.slice(0, most).map(([name, value, aside]) => {
    const title = h("span", { class: "name" }, name);
    return h("div", {}, title, " ", h("strong", {}, value), " ", aside && h("span", {}, aside));
  });
  const rest = entries.length - most;
  const note = rest > 0 && h("div", {}, `The CSV has ${count(rest, `more ${noun}`)}.`);
  return h("div", { class: "figures" }, shown, note);
}

const widthOf = ({ lower, upper }, j) => upper?.[j] - lower?.[j];
const nameOf = ({ target_names }, j) => target_names?.[j] ?? `Response ${j + 1}`;

/** One sample's class, quantities or scores. `model` has the `classes` and `target_names`. */
export function resultOf(sample, model) {
  const { label, probabilities, values, lower, upper, scores, status } = sample;
  if (status === "rejected") return "–";
  let content;
  if (label !== null && label !== undefined) {
    const share = probabilities?.[model.classes?.indexOf(label)];
    const aside = share !== undefined && `(probability ${percent(share)})`;
    content = figures([[nameOf(model, 0), String(label), aside]], 1);
  } else if (values) {
    const entries = values.map((value, j) => {
      const spell = (each) => resolved(each, widthOf(sample, j));
      const interval = lower && `(${spell(lower[j])} to ${spell(upper[j])})`;
      return [nameOf(model, j), spell(value), interval];
    });
    content = figures(entries, MOST_RESPONSES, "response");
  } else {
    const entries = scores.map((score, a) => [`Score ${a + 1}`, number(score)]);
    content = figures(entries, MOST_SCORES, "score");
  }
  // A doubtful result shows its numbers, as the CSV does, but must not look like a sound one.
  return status === "review" ? h("div", { class: "doubtful caution" }, content) : content;
}

export function referenceOf({ reference }, model) {
  if (!Array.isArray(reference)) return String(reference ?? "–");
  const entries = reference.map((value, j) => [nameOf(model, j), resolved(value)]);
  return figures(entries, MOST_RESPONSES, "response");
}

function samplesOf(prediction) {
  const perSample = ["probabilities", "values", "lower", "upper", "scores", "t2", "q", "flags"];
  const names = [...perSample, "status", "reasons", "replicates", "replicate_sd"];
  return prediction.sample_ids.map((sample_id, i) => ({
    sample_id,
    label: prediction.labels?.[i],
    ...Object.fromEntries(names.map((name) => [name, prediction[name]?.[i]])),
  }));
}

function columnsFor(prediction) {
  const distances = Object.entries({ t2: "T²", q: "Q" })
    .filter(([name]) => prediction[name])
    .map(([name, title]) => [
      prediction.limits?.[name] ? `${title} (limit ${number(prediction.limits[name], 3)})` : title,
      (sample) => h(sample.flags.includes(name) ? "strong" : "span", {}, number(sample[name], 3)),
    ]);
  function spread({ replicates, replicate_sd, label }) {
    const known = label === undefined && replicates > 1 && replicate_sd;
    return (
      replicates + (known ? ` (SD ${replicate_sd.map((sd) => number(sd, 2)).join(", ")})` : "")
    );
  }
  const reasonsOf = ({ reasons }) => reasons.map((text) => smallPrint(prose(text)));
  return [
    ["Sample", ({ sample_id }) => sample_id],
    ["Verdict", ({ status }) => statusBadge(status)],
    ["Result", (sample) => [resultOf(sample, prediction), ...reasonsOf(sample)]],
    ...(prediction.replicates ? [["Replicates", spread]] : []),
    ...distances,
  ];
}

/** `asked` is the name or ID that was sent, which the ID that answered may differ from. */
export function resultsCard(prediction, asked, saveCsv) {
  const { model_id, warnings, recorded } = prediction;
  const byStatus = Map.groupBy(samplesOf(prediction), ({ status }) => status);
  const byUrgency = Object.keys(TONES).flatMap((status) => byStatus.get(status) ?? []);
  const tally = Object.keys(TONES)
    .reverse()
    .filter((status) => byStatus.has(status))
    .map((status) => statusBadge(status, `${byStatus.get(status).length.toLocaleString("en")} `));
  if (warnings.some(({ code }) => code === "batch_shift")) {
    tally.push(badge("caution", "the whole batch has shifted"));
  }
  return h(
    "section",
    { class: "card" },
    h(
      "div",
      { class: "actions" },
      h("h2", { role: "status" }, count(byUrgency.length, "sample"), tally),
      button("Download CSV", saveCsv, { class: "primary" }),
    ),
    h(
      "p",
      { class: "aside" },
      asked === model_id ? "From the model " : `From ${asked}, which is the model `,
      reportLink(model_id),
      recorded ? ". Kept in the history. " : ". Not kept in the history. ",
      byUrgency.length > MOST_ROWS && `Showing ${MOST_ROWS} samples. `,
      "Those that need attention come first. The CSV has all, in the order sent.",
    ),
    warningList(warnings),
    h(
      "div",
      { class: "scrolling", tabindex: 0, role: "region", "aria-label": "Predictions" },
      dataTable(byUrgency.slice(0, MOST_ROWS), columnsFor(prediction)),
    ),
  );
}
