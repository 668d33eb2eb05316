// A list that is searched as one types, and read a page at a time.

import { json, withQuery } from "./api.js";
import { dataTable, fill, latestOnly } from "./dom.js";
import { count } from "./format.js";
import { showingProblems } from "./problems.js";

const TYPING_PAUSE_MS = 200;

/**
 * Runs the search form, `.list`, `.count` and `.more` of `view`, and returns what starts a search.
 * `query()` gives the filters, `none` the text for an empty service, and `enrich` completes items.
 */
export function listing(view, { path, query, columns, noun, none, enrich = (item) => item }) {
  const state = { items: [], next: null, typing: null };
  const part = (selector) => view.querySelector(selector);

  const list = latestOnly((signal, more = false) =>
    showingProblems([view], () => read(signal, more), { focus: false }),
  );

  async function read(signal, more) {
    const wanted = query();
    const cursor = more ? state.next : undefined;
    const { items, next } = await json(withQuery(path, { ...wanted, cursor }), { signal });
    const enriched = await Promise.all(items.map(enrich));
    signal.throwIfAborted();
    Object.assign(state, { items: [...(more ? state.items : []), ...enriched], next });
    const total = state.items.length;
    const empty = Object.keys(wanted).length ? `No ${noun} matches.` : none;
    const found = `${count(total, noun)}${next ? " so far" : ""}, newest first.`;
    fill(part(".list"), total > 0 && dataTable(state.items, columns));
    fill(part(".count"), total ? found : empty);
    part(".more").hidden = !next;
  }

  part("form").addEventListener("submit", (event) => event.preventDefault());
  part("form").addEventListener("input", () => {
    clearTimeout(state.typing);
    state.typing = setTimeout(list, TYPING_PAUSE_MS);
  });
  part(".more").addEventListener("click", () => list(true));
  return () => list();
}
