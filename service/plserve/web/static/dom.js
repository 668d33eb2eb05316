// Builds elements. Strings always become text nodes, so users' words are never read as markup.

import { prose } from "./words.js";

export const byId = (id) => document.getElementById(id);

/** `h("a", { href, onclick }, "text", child)`; null, undefined and false are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(isPresent));
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, label);

/** `columns` maps each heading to the function that makes a row's cell. A phone shows rows as cards. */
export function dataTable(rows, columns) {
  const cells = (row) =>
    [...columns].map(([name, cell]) => h("td", { "data-label": name }, cell(row)));
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        [...columns].map(([name]) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, cells(row))),
    ),
  );
}

export const warningList = (warnings) =>
  h(
    "ul",
    { class: "notes caution" },
    warnings.map(({ message }) => h("li", {}, prose(message))),
  );

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Makes `work(signal)` abort its previous run, so that a late reply never replaces a newer one. */
export function latestOnly(work) {
  let running;
  return (...values) => {
    running?.abort();
    running = new AbortController();
    return work(running.signal, ...values);
  };
}
