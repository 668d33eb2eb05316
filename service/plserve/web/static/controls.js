// Turns the JSON schemas of the declared options into controls. The service checks the values.

import { button, fill, h } from "./dom.js";
import { choice, field, setValues, text, valuesOf } from "./field.js";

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
  if (kinds[0].type === "boolean") return oneOf(schema, [true, false]);
  if (kinds.every((kind) => kind.enum ?? kind.const)) return oneOf(schema, words);
  return typed(schema, kinds, words);
}

function oneOf(schema, values) {
  const spell = (value) => ({ true: "yes", false: "no", null: "default" })[value] ?? value;
  const others = values.filter((value) => value !== schema.default);
  return choice([[undefined, spell(schema.default)], ...others.map((v) => [v, spell(v)])]);
}

/** Numbers, words and lists, as people type them. */
function typed(schema, kinds, words) {
  const spell = (value) => (Array.isArray(value) ? value.map(spellItem).join(", ") : value);
  const input = text({ placeholder: spell(schema.default) });
  if (words.length) input.suggest(words);
  const list = kinds.find(({ type }) => type === "array");
  const numeric = kinds.some(({ type }) => type === "integer" || type === "number");
  const single = kinds.some(({ type }) => type !== "array");
  function get() {
    const typedIn = input.get();
    if (typedIn === undefined) return undefined;
    if (list && (!single || !numeric || typedIn.includes(",")))
      return readList(typedIn, list.items);
    return numeric ? readNumber(typedIn) : typedIn;
  }
  return {
    element: input.element,
    get,
    set: (value) => input.set(spell(value)),
    help: list && !numeric ? `${schema.description} Separate with commas.` : undefined,
  };
}

/** Reads a number. Other text is sent unchanged, so that the service's error can name it. */
const readNumber = (typedIn) => (Number.isFinite(Number(typedIn)) ? Number(typedIn) : typedIn);

const spellItem = (item) =>
  typeof item === "string" && !/[,"[]/.test(item) ? item : JSON.stringify(item);

/** Splits a list at commas, except inside "quotes" or a [range]. */
function readList(typedIn, items) {
  const takes = (type) => (items.anyOf ?? [items]).some((kind) => kind.type === type);
  const pieces = typedIn.match(/\s*(?:"[^"]*"|\[[^\]]*\])\s*(?=,|$)|[^,]+/g) ?? [];
  return pieces
    .map((piece) => piece.trim())
    .filter(Boolean)
    .map((piece) => {
      if (/^".*"$/.test(piece)) return piece.slice(1, -1);
      if (takes("array") && /^\[.*\]$/.test(piece)) {
        return piece.slice(1, -1).split(",").map(readNumber);
      }
      // "007" stays text.
      return takes("number") && !/^0\d/.test(piece) ? readNumber(piece) : piece;
    });
}

/** Options that belong together, such as `cv`; with a switch if they may be null. */
function group(schema, properties) {
  const declared = schema.default ?? {};
  const withDefaults = Object.entries(properties).map(([name, property]) => [
    name,
    { ...property, default: declared[name] ?? property.default },
  ]);
  const fields = fieldsFor(Object.fromEntries(withDefaults), true);
  const inner = h(
    "div",
    { class: "fields" },
    Object.values(fields).map(({ element }) => element),
  );
  const used = h("input", { type: "checkbox", onchange: () => (inner.hidden = !used.checked) });
  function set(value = schema.default && {}) {
    used.checked = value !== null;
    inner.hidden = !used.checked;
    setValues(fields, value ?? {});
  }
  set();
  return {
    element: h("div", { class: "nest" }, schema.anyOf && h("label", {}, used, " Use"), inner),
    get: () => (used.checked ? { ...declared, ...valuesOf(fields) } : null),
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
    };
    const item = h(
      "li",
      {},
      h("strong", {}, value[tag]),
      h("span", { class: "help" }, kind.description),
      button("Remove", remove, { class: "quiet", "aria-label": `Remove ${value[tag]}` }),
      h(
        "div",
        { class: "fields" },
        Object.values(fields).map(({ element }) => element),
      ),
    );
    values.set(item, () => ({ [tag]: value[tag], ...valuesOf(fields) }));
    list.append(item);
  }

  const adder = ([name, kind]) =>
    button(`+ ${name}`, () => add({ [tag]: name }), {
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
