// A labelled control with its help and a place for its problem.
//
// A control is { element, get(), set(value) }. `get` gives undefined for "leave it to the service".

import { button, fill, h } from "./dom.js";
import { filesName } from "./format.js";
import { labelFor, prose } from "./words.js";

const OTHER = Symbol("other");
let made = 0;

/** Wraps a control. A `nested` field leaves problems to the field that holds it. */
export function field(name, control, { help = "", label = labelFor(name), nested = false } = {}) {
  const id = `field-${++made}`;
  const single = control.element.matches("input, select");
  control.element.id = id;
  control.element.setAttribute("aria-describedby", `${id}-problem ${id}-help`);
  if (!single) {
    control.element.setAttribute("role", "group");
    control.element.setAttribute("aria-labelledby", `${id}-label`);
  }
  const helpLine = h("p", { id: `${id}-help`, class: "help" }, prose(help));
  const element = h(
    "div",
    { class: control.wide ? "field wide" : "field", "data-field": nested ? null : name },
    h(single ? "label" : "span", { id: `${id}-label`, class: "label", for: single && id }, label),
    control.element,
    h("p", { id: `${id}-problem`, class: "problem", role: "alert" }),
    helpLine,
  );
  return { ...control, element, explain: (text) => fill(helpLine, text) };
}

/** `choices` are [value, text] pairs; `offer` replaces them and keeps what is chosen. */
export function choice(choices = []) {
  const element = h("select");
  let values = [];
  const get = () => values[element.selectedIndex];
  const set = (value) => (element.selectedIndex = Math.max(0, values.indexOf(value)));
  function offer(offered, chosen = get()) {
    const lost = chosen !== undefined && !offered.some(([value]) => value === chosen);
    const all = lost ? [...offered, [chosen, String(chosen)]] : offered;
    values = all.map(([value]) => value);
    fill(element, ...all.map(([, text]) => h("option", {}, text)));
    set(chosen);
  }
  offer(choices);
  return { element, get, set, offer };
}

/** A filter that is one of the names, or any. */
export const anyOf = (names) => choice([[undefined, "any"], ...names.map((name) => [name, name])]);

/** A choice of names. While `offer` lists only some of them, any other can be typed. */
export function nameChoice() {
  const list = choice();
  const typed = h("input", { type: "text", "aria-label": "Name", placeholder: "Name, then Enter" });
  let offered = [];
  list.element.addEventListener("change", (event) => {
    if (list.get() !== OTHER) return typed.remove();
    event.stopPropagation();
    typed.value = "";
    list.element.after(typed);
  });
  typed.addEventListener("change", () => {
    list.offer(offered, typed.value.trim() || undefined);
    list.element.focus();
    // Wait until the event has reached the listeners of the parent elements.
    setTimeout(() => typed.remove());
  });
  return {
    element: list.element,
    get: () => (list.get() === OTHER ? undefined : list.get()),
    set(name) {
      typed.remove();
      list.set(name);
    },
    offer([first, ...names], complete, chosen = list.get()) {
      offered = complete ? [first, ...names] : [first, [OTHER, "Type a name…"], ...names];
      list.offer(offered, complete && chosen === OTHER ? undefined : chosen);
    },
  };
}

/** Free text, with suggestions that `suggest` replaces. */
export function text({ placeholder = null, type = "text" } = {}) {
  const element = h("input", { type, placeholder, autocomplete: "off", spellcheck: "false" });
  const list = h("datalist", { id: `list-${++made}` });
  return {
    element,
    get: () => element.value.trim() || undefined,
    set: (value) => (element.value = value ?? ""),
    suggest(values, fallback = placeholder) {
      element.placeholder = fallback ?? "";
      fill(list, ...values.map((value) => h("option", { value })));
      // A suggestion list must be in the document, and goes when its input goes.
      element.append(list);
      element.setAttribute("list", list.id);
    },
  };
}

/** A list to choose from for each name, since a regression may have several targets. */
export function nameList(label) {
  const element = h("div", { class: "stack" });
  let lists = [];
  let offered = [[[undefined, "none"]], true];
  function add(name) {
    const list = nameChoice();
    list.offer(...offered, name);
    list.element.setAttribute("aria-label", lists.length ? `${label} ${lists.length + 1}` : label);
    lists.push(list);
    more.before(list.element);
    return list.element;
  }
  const more = button("Add another", () => add().focus(), { class: "quiet" });
  function set(names = [undefined]) {
    lists = [];
    fill(element, more);
    names.forEach(add);
  }
  function get() {
    const names = lists.map((list) => list.get()).filter((name) => name !== undefined);
    return names.length ? names : undefined;
  }
  function offer(choices, complete) {
    offered = [choices, complete];
    lists.forEach((list) => list.offer(choices, complete));
  }
  set();
  return { element, get, set, offer };
}

export function tick() {
  const element = h("input", { type: "checkbox" });
  return { element, get: () => element.checked || undefined, set: (on) => (element.checked = on) };
}

/** Tells the form that a control has a new value. */
export const changed = (element) => element.dispatchEvent(new Event("change", { bubbles: true }));

/** A copy, so that every later call sends what was shown even if the file is saved again. */
export const copyOf = async (file, name = file.name) => new File([await file.arrayBuffer()], name);

/** Files that can be taken away again. The control `or` gives the value while there are none. */
export function fileChoice({ multiple = false, or = null } = {}) {
  const input = h("input", { type: "file", multiple, hidden: true });
  const shown = h("div", { class: "chosen" });
  const element = h("div", { class: "stack" }, shown, input, or?.element);
  let files;
  function set(value) {
    files = Array.isArray(value) ? value : undefined;
    or?.set(value);
    input.value = "";
    const remove = () => button("Remove", () => choose(), { class: "quiet" });
    const browse = () => button(multiple ? "Choose files" : "Choose a file", () => input.click());
    fill(shown, files ? [h("span", {}, filesName(files)), remove()] : browse());
  }
  function choose(value) {
    set(value);
    shown.lastChild.focus();
    changed(element);
  }
  input.addEventListener("change", async (event) => {
    event.stopPropagation();
    if (input.files.length) choose(await Promise.all([...input.files].map((file) => copyOf(file))));
  });
  set();
  return { element, get: () => files ?? or?.get(), set };
}

/** The values of fields, given by name, without those left to the service. */
export const valuesOf = (fields) =>
  Object.fromEntries(
    Object.entries(fields)
      .map(([name, each]) => [name, each.get()])
      .filter(([, value]) => value !== undefined),
  );

export function setValues(fields, values) {
  for (const [name, each] of Object.entries(fields)) each.set(values[name]);
}

/** Fills each `[place, names]`. A place without names gets the rest, and an empty one is hidden. */
export function arrange(fields, places) {
  const placed = places.flatMap(([, names = []]) => names);
  const rest = Object.keys(fields).filter((name) => !placed.includes(name));
  for (const [place, names = rest] of places) {
    fill(place, ...names.map((name) => fields[name]?.element));
    if (place.parentElement?.matches("details")) place.parentElement.hidden = !place.firstChild;
  }
}
