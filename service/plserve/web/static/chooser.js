// A list of the models in service. A name is sent as that name, so it follows its moves.

import { json, modelPath } from "./api.js";
import { choice, field } from "./field.js";
import { moment, some } from "./format.js";

function about({ aliases, description, target_names, engine, created_at, model_id }) {
  const what = aliases.join(", ") || description?.slice(0, 40) || some(target_names ?? [], 2);
  return [what, engine, moment(created_at), model_id].filter(Boolean).join(" · ");
}

/** The choice stands in the address of `view`, so that Back and a reload keep it. */
export function modelChooser(view, { any = false } = {}) {
  const chooser = field("model_id", choice());
  function showInAddress() {
    const address = `#${[view, chooser.get()].filter(Boolean).join("/")}`;
    if (location.hash.startsWith(`#${view}`)) history.replaceState(null, "", address);
  }

  /** Lists every name and the newest models. Chooses `ref`, or else keeps the choice. */
  async function load(ref, signal) {
    if (ref) chooser.offer([], ref); // at once, so that a quick drop cannot go to the last choice
    const lists = await Promise.all(["aliases", "models"].map((path) => json(path, { signal })));
    const [names, models] = [lists[0].items.map(({ name }) => name), lists[1].items];
    const sole = !any && models.length === 1 ? (names[0] ?? models[0].model_id) : undefined;
    const chosen = chooser.get() ?? sole;
    const shown = models.filter((model) => !model.aliases.length || model.model_id === chosen);
    if (chosen && !names.includes(chosen) && !shown.some(({ model_id }) => model_id === chosen)) {
      // One that does not exist stays in the list, and its first use says so.
      const older = await json(modelPath(chosen), { signal }).catch(() => signal.throwIfAborted());
      if (older) shown.unshift(older);
    }
    const offered = [
      [undefined, any ? "any" : "Choose a model"],
      ...names.map((name) => [name, name]),
      ...shown.map((model) => [model.model_id, about(model)]),
    ];
    chooser.offer(offered, chosen);
    const none = !models.length && "There is none yet: train one first.";
    chooser.explain(lists[1].next ? "Older models without a name are under Models." : none);
    showInAddress();
  }

  chooser.element.addEventListener("change", showInAddress);
  return { ...chooser, load };
}
