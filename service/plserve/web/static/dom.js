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

export const reportLink = (id, label = id) => h("a", { href: `#report/${id}` }, label);

export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, label);

/** Each of the `columns` is a heading, and the function that makes a row's cell. */
export function dataTable(rows, columns) {
  const heads = columns.map(([name]) => h("th", { scope: "col" }, name));
  const cells = (row) => columns.map(([name, cell]) => h("td", { "data-label": name }, cell(row)));
  const lines = rows.map((row) => h("tr", {}, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, lines));
}

export const bullets = (texts) => texts.map((text) => h("li", {}, text));

export const warningList = (warnings) =>
  h("ul", { class: "notes caution" }, bullets(warnings.map(({ message }) => prose(message))));

/** Small print, such as a detail under a cell's value. */
export const smallPrint = (content) => h("div", { class: "help" }, content);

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
