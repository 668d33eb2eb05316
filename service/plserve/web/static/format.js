// Numbers, times and lists as the page spells them.

const ABSENT = "–";
const DIGITS_WITHOUT_INTERVAL = 7;

export const count = (value, noun) =>
  `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;

export function number(value, digits = 4) {
  if (typeof value !== "number") return ABSENT;
  const whole = Math.abs(value) >= 10 ** digits - 0.5 && Math.abs(value) < 1e15;
  return whole ? Math.round(value).toString() : value.toPrecision(digits);
}

/** A value to the decimal place that shows two digits of `width`, such as its interval's. */
export function resolved(value, width) {
  if (typeof value !== "number") return ABSENT;
  if (!(width > 0)) return String(Number(value.toPrecision(DIGITS_WITHOUT_INTERVAL)));
  const decimals = 1 - Math.floor(Math.log10(width));
  if (decimals <= 8) return value.toFixed(Math.max(0, decimals));
  const digits = decimals + Math.floor(Math.log10(Math.abs(value)));
  return value.toExponential(Math.min(Math.max(digits, 1), 14));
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

export const filesName = ([first, ...others]) =>
  others.length ? `${first.name} and ${count(others.length, "more file")}` : first.name;

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function some(names, most = 5) {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + rest;
}
