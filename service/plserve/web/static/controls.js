// Turns the JSON schemas of the declared options into controls. The service checks the values.

import { button, fill, h } from "./dom.js";
import { changed, choice, field, setValues, text, valuesOf } from "./field.js";
import schemas from "./schemas.js";
import { asAlias, readList, readNumber, spellList } from "./typing.js";
import { spelt } from "./words.js";

const READING = [
  "id_column",
  "orientation",
  "sample_columns",
  "sheet",
  "signal",
  "encoding",
  "decimal",
  "header",
  "missing_values",
];
const gridOf = (fields) => h("div", { class: "fields" }, ...Object.values(fields).map(elementOf));
const elementOf = ({ element }) => element;
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The fields that say how to read files for a model that exists. */
export const readingFields = (names = READING) =>
  fieldsFor(Object.fromEntries(names.map((name) => [name, schemas.table[name]])));

export const namingFields = () => ({
  alias: field("alias", aliasControl(), { help: "A short name to ask for it by, such as octane." }),
  description: field("description", text()),
});

/** An alias goes into addresses, so a space or the like becomes a dash while it is typed. */
export function aliasControl() {
  const control = text();
  const { element } = control;
  element.addEventListener("input", ({ isComposing }) => {
    if (isComposing) return;
    const caret = asAlias(element.value.slice(0, element.selectionStart)).length;
    element.value = asAlias(element.value);
    element.setSelectionRange(caret, caret);
  });
  return control;
}

/** A field for each property, by name. Constants, such as a step's own name, need none. */
export function fieldsFor(properties, nested = false) {
  return Object.fromEntries(
    Object.entries(properties)
      .filter(([, schema]) => !("const" in schema))
      .map(([name, schema]) => {
        const made = control(schema);
        return [name, field(name, made, { help: made.help ?? schema.description, nested })];
      }),
  );
}

function control(schema) {
  const kinds = (schema.anyOf ?? [schema]).filter(({ type }) => type !== "null");
  const words = kinds.flatMap((kind) => kind.enum ?? kind.const ?? []);
  if (schema.items?.discriminator) return taggedList(schema);
  if (kinds[0].properties) return group(schema, kinds[0].properties);
  if (kinds.some((kind) => kind.properties)) return cutOff(kinds, words);
  if (kinds.every(({ type }) => type === "boolean")) return oneOf(schema, [true, false]);
  if (kinds.every((kind) => kind.enum ?? kind.const)) return oneOf(schema, words);
  return typed(schema, kinds, words);
}

function oneOf(schema, values) {
  const others = values.filter((value) => value !== schema.default);
  const first = [undefined, spelt(schema.default ?? "default")];
  return choice([first, ...others.map((value) => [value, spelt(value)])]);
}

/** Numbers, words and lists, as people type them. */
function typed(schema, kinds, words) {
  const spell = (value) => (Array.isArray(value) ? spellList(value) : value);
  const input = text({ placeholder: spell(schema.default) });
  if (words.length) input.suggest(words);
  const takes = (wanted) => kinds.some(({ type }) => type === wanted);
  const list = kinds.find(({ type }) => type === "array");
  const anyText = kinds.some((kind) => kind.type === "string" && !(kind.enum ?? kind.const));
  const numeric = (takes("integer") || takes("number")) && !anyText;
  function get() {
    const typedIn = input.get();
    if (typedIn === undefined) return undefined;
    const word = words.find((each) => each === typedIn.toLowerCase());
    if (word) return word;
    if (list && (!numeric || typedIn.includes(","))) return readList(typedIn, list.items);
    return numeric ? readNumber(typedIn, !takes("number")) : typedIn;
  }
  return {
    ...input,
    get,
    set: (value) => input.set(same(value, schema.default) ? undefined : spell(value)),
    help: list && !numeric ? `${schema.description} Separate with commas.` : undefined,
  };
}

/** A threshold: a probability, a rule that needs no number, or an aim with its number. */
function cutOff(kinds, words) {
  const aims = kinds.flatMap((kind) => Object.keys(kind.properties ?? {}));
  const rule = choice([
    [undefined, "the likelier class"],
    ...aims.map((aim) => [aim, `reach a ${aim} of…`]),
    ["probability", "a probability of…"],
    ...words.map((word) => [word, `best balance (${word})`]),
  ]);
  const share = text({ placeholder: "such as 0.95" });
  rule.element.ariaLabel = "Rule";
  share.element.ariaLabel = "Value";
  const numbered = () => rule.get() !== undefined && !words.includes(rule.get());
  const showShare = () => (share.element.hidden = !numbered());
  function get() {
    if (!numbered()) return rule.get();
    const value = share.get() ? readNumber(share.get()) : "not given";
    return rule.get() === "probability" ? value : { [rule.get()]: value };
  }
  function set(value) {
    const plain = [!value || words.includes(value) ? value : "probability", value];
    const [name, number] = value instanceof Object ? Object.entries(value)[0] : plain;
    rule.set(name);
    share.set(numbered() ? number : undefined);
    showShare();
  }
  rule.element.addEventListener("change", showShare);
  set();
  const help = "When a sample counts as positive. It is set on held-out samples.";
  return { element: h("div", { class: "stack" }, rule.element, share.element), get, set, help };
}

/** Options that belong together, such as `cv`; with a switch if they may be null. */
function group(schema, properties) {
  const declared = schema.default ?? {};
  const withDefaults = Object.entries(properties).map(([name, property]) => [
    name,
    { ...property, default: declared[name] ?? property.default },
  ]);
  const fields = fieldsFor(Object.fromEntries(withDefaults), true);
  const inner = gridOf(fields);
  const used = h("input", { type: "checkbox", onchange: () => (inner.hidden = !used.checked) });
  function set(value = schema.default && {}) {
    used.checked = value !== null;
    inner.hidden = !used.checked;
    setValues(fields, value ?? {});
  }
  set();
  return {
    element: h("div", { class: "nest" }, schema.anyOf && h("label", {}, used, " Use"), inner),
    get() {
      const value = used.checked ? { ...declared, ...valuesOf(fields) } : null;
      return same(value, schema.default) ? undefined : value;
    },
    set,
    help: "",
    wide: true,
  };
}

/** A list whose items each have a kind and that kind's options: steps, or candidates. */
function taggedList({ items, description }) {
  const tag = items.discriminator.propertyName;
  const kinds = new Map(items.oneOf.map((kind) => [kind.properties[tag].const, kind]));
  const list = h("ol");
  const values = new WeakMap();

  function add(value) {
    const kind = kinds.get(value[tag]);
    const fields = fieldsFor(kind.properties, true);
    setValues(fields, value);
    const remove = () => {
      item.remove();
      adders.firstChild.focus();
      changed(list);
    };
    const item = h(
      "li",
      {},
      h("strong", {}, value[tag]),
      h("span", { class: "help" }, kind.description),
      button("Remove", remove, { class: "quiet", "aria-label": `Remove ${value[tag]}` }),
      gridOf(fields),
    );
    values.set(item, () => ({ [tag]: value[tag], ...valuesOf(fields) }));
    list.append(item);
    return item;
  }

  const adder = ([name, kind]) =>
    button(`+ ${name}`, () => changed(add({ [tag]: name })), {
      title: kind.description,
      "aria-label": `Add ${name}`,
    });
  const adders = h("div", { class: "adders" }, [...kinds].map(adder));
  return {
    element: h("div", { class: "tagged" }, list, adders),
    get: () => (list.firstChild ? [...list.children].map((item) => values.get(item)()) : undefined),
    set(given = []) {
      fill(list);
      given.forEach(add);
    },
    // The rest of the description explains the JSON, which nobody types here.
    help:
      description.match(/By default.*/)?.[0] ??
      "Applied in this order, and again to every new sample.",
    wide: true,
  };
}
