// The service speaks of routes, JSON and option names. This says the same in the page's words.

import schemas from "./schemas.js";

const { labels, uploadFields } = schemas;

// Only errors need these. Warnings, which a report shows too, must read well with labels alone.
const REWRITES = [
  [/This call needs the role/, "This needs a key with the role"],
  [/GET \/(models|aliases|jobs) lists them/, "Look under Models"],
  [/move it afterwards with PUT \S+/, "press “Give a name” above the new model's report."],
  [/Move or delete its aliases first/, "Give its names to another model, or remove them, first"],
  [/(?<=^|\s)\/predict\b/g, "the Predict tab"],
  [/raise PLSERVE_\w+/g, "ask whoever runs the service to raise the limit"],
  [/Send less; for data.*/, "Use fewer or smaller files, or ask for a higher limit."],
  [/Make a key with .*/, "Ask whoever runs the service for a key."],
  [/use `force`/g, "tick “Do it anyway”"],
  [/set `cv` to null/g, "switch `cv` off"],
  [/Remove `cv`/g, "Switch `cv` on"],
  [/`cv` (is )?null/g, "`cv` $1switched off"],
  [/ \(null in JSON\)|, without quotes|, with null where the value is unknown/g, ""],
  [/; null keeps all|, or null for none/g, ""],
  [/`y` is required; .*|A test set needs `y`; .*/, "Choose the column to predict."],
  [/as `y` \(in a table, ([^)]*)\)/, "$1"],
  [/\b(a|no) `y`/g, "$1 target value"],
  [/`y`/g, "the target"],
  [/`(X|file)`/g, "the table"],
  [/should be a probability, "youden".*/, "should be a number between 0 and 1."],
  [/\bto true or false\b/g, "to yes or no"],
  [/(?<=` to )(true|false)\b/g, (value) => spelt(value === "true")],
  [/should be a valid integer[^,.]*/g, "should be a whole number, such as 1000"],
  [/should be a valid number[^,.]*/g, "should be a number, such as 1000 or 0.05"],
  [/, or should be a valid (list|string|boolean)|, or should be an object.*\}/g, ""],
  [/(?<=`alias` is not valid: )String.*/, "use up to 64 letters (A to Z), digits, dots or dashes."],
  [/(?<=`sample_columns` is not valid: )String.*/, "write it with one *, for the sample ID."],
  [/String should match pattern .*/, "it holds a character that cannot be stored."],
];

export const labelFor = (name) =>
  labels[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** The page's field for what the service calls `name`. */
export const controlFor = (name) => (Object.hasOwn(uploadFields, name) ? uploadFields[name] : name);

export const isOption = (name) => Object.hasOwn(labels, name);

/** An option's value in words. */
export function spelt(value) {
  if (value instanceof File) return value.name;
  if (Array.isArray(value)) return value.map(spelt).join(", ");
  if (value === null) return "off";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object") return String(value);
  const { step, engine, ...own } = value;
  const [kind, rest] = [step ?? engine, listed(own, ", ").toLowerCase()];
  return kind && rest ? `${kind} (${rest})` : (kind ?? rest);
}

/** Options by their labels, as in "Scaling: pareto; Components: 3". */
export const listed = (values, joint = "; ") =>
  Object.entries(values)
    .map(([name, value]) => `${labelFor(name)}: ${spelt(value)}`)
    .join(joint);

/** A message with the page's labels in place of names, as `with_labels` gives it in a report. */
export function prose(message) {
  return REWRITES.reduce((text, [said, plain]) => text.replace(said, plain), message)
    .replace(/`([^`]+)`/g, (_, said) => {
      // Of a place such as `cv.folds` or `preprocess[0].base`, the page shows the last name.
      const inner = said.match(/^(?:cv|preprocess\[\d+\])\.(\w+)/)?.[1];
      const name = inner ?? controlFor(said);
      return `“${inner || isOption(name) ? labelFor(name) : said}”`;
    })
    .replace(/(?<=^|\. )the /g, "The ");
}
