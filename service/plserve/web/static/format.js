// Numbers and models as the page spells them.

const ABSENT = "–";
// Labels for options whose names would puzzle someone who has not read the API.
const LABELS = {
  n_components: "Components",
  max_components: "Most components",
  preprocess: "Preprocessing",
  cv: "Cross-validation",
  nested: "Nested validation",
  scale: "Scaling",
  scale_y: "Scale the responses",
  alias: "Name (alias)",
  id_column: "Sample IDs",
  orientation: "Samples are in",
  model_id: "Model",
};

export const count = (value, noun) =>
  `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;

export function number(value, digits = 4) {
  if (typeof value !== "number") return ABSENT;
  const whole = Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e9;
  return whole ? Math.round(value).toLocaleString("en") : value.toPrecision(digits);
}

/** A percentage. It is never rounded up to 100%, which would claim certainty. */
export function percent(share) {
  if (typeof share !== "number") return ABSENT;
  return share >= 0.9995 && share < 1 - 1e-9 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** The accuracy of always answering the largest class, against which any accuracy is read. */
export function largestClass({ confusion }) {
  const sum = (values) => values.reduce((total, value) => total + value);
  const sizes = confusion.map(sum);
  return Math.max(...sizes) / sum(sizes);
}

export const labelFor = (name) =>
  LABELS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** The service names options as in `missing_values`; the page knows them by their labels. */
export const prose = (message) =>
  message.replace(/`([^`]+)`/g, (_, name) => {
    const labelled = Object.hasOwn(LABELS, name) || /^[a-z]+(_[a-z]+)+$/.test(name);
    return `“${labelled ? labelFor(name) : name}”`;
  });

export const modelName = (model) => model.aliases[0] ?? model.model_id;

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function some(names, most = 5) {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + rest;
}
