// Numbers and models as the page spells them.

const ABSENT = "–";

export const count = (value, noun) =>
  `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;

export function number(value, digits = 4) {
  if (typeof value !== "number") return ABSENT;
  const whole = Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e9;
  return whole ? Math.round(value).toLocaleString("en") : value.toPrecision(digits);
}

/** Never rounded up to 100%, which would claim certainty. */
export function percent(share) {
  if (typeof share !== "number") return ABSENT;
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** The accuracy of always answering the largest class, against which any accuracy is read. */
export function largestClass({ confusion }) {
  const sum = (values) => values.reduce((total, value) => total + value);
  const sizes = confusion.map(sum);
  return percent(Math.max(...sizes) / sum(sizes));
}

/** The service sets the names of options in backticks. */
export const prose = (message) => message.replace(/`([^`]+)`/g, "“$1”");

export const modelName = (model) => model.aliases[0] ?? model.model_id;

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function some(names, most = 5) {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + rest;
}
