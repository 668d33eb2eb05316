// Changes to the models in service. Each asks for a reason, and resolves to whether it was made.

import { Problem, call, json, modelPath, withQuery } from "./api.js";
import { aliasControl } from "./controls.js";
import { button, h } from "./dom.js";
import { arrange, choice, field, text, tick, valuesOf } from "./field.js";
import { showingProblems } from "./problems.js";

const aliasPath = (name) => `aliases/${encodeURIComponent(name)}`;

function ask(title, about, own, change) {
  const fields = { ...own, reason: field("reason", text(), { help: "For the audit trail." }) };
  const place = h("div", { class: "stack" });
  arrange(fields, [[place]]);
  function onsubmit(event) {
    event.preventDefault();
    showingProblems([dialog], async () => {
      const values = valuesOf(fields);
      if (!values.reason)
        throw new Problem({ field: "reason", detail: "Say why, in a few words." });
      await change(values);
      dialog.close("done");
    });
  }
  const choices = [
    h("button", { class: "primary" }, title),
    button("Cancel", () => dialog.close()),
  ];
  const form = h(
    "form",
    { onsubmit },
    h("h2", {}, title),
    h("p", {}, about),
    place,
    h("p", { class: "problem general", role: "alert" }),
    h("div", { class: "actions" }, choices),
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    });
  });
}

export async function giveName({ model_id }) {
  // If the names cannot be listed, the move itself will say what is wrong.
  const { items } = await json("aliases").catch(() => ({ items: [] }));
  const holders = new Map(items.map((alias) => [alias.name, alias.model_id]));
  const name = field("alias", aliasControl());
  const force = field("force", tick(), { label: "Do it anyway" });
  name.suggest([...holders.keys()]);
  force.element.hidden = true;
  name.element.addEventListener("input", () => {
    const holder = holders.get(name.get());
    name.explain(holder && `This takes the name from the model ${holder}.`);
    force.set();
    force.element.hidden = true;
  });
  const about = "Everyone who asks for this name gets this model, from their next sample on.";
  return ask("Give the name", about, { alias: name, force }, async ({ alias, ...values }) => {
    if (!alias) throw new Problem({ field: "alias", detail: "Type a name, such as octane." });
    const body = JSON.stringify({ model_id, expected_model_id: holders.get(alias), ...values });
    const headers = { "Content-Type": "application/json" };
    await call(aliasPath(alias), { method: "PUT", headers, body }).catch((problem) => {
      force.element.hidden = !["incompatible_model", "weak_model"].includes(problem.code);
      throw problem;
    });
  });
}

export function removeName({ aliases }) {
  const name = field("alias", choice(aliases.map((alias) => [alias, alias])));
  const about = "Programs that ask for this name will get an error. The model stays.";
  return ask("Remove the name", about, { alias: name }, ({ alias, reason }) =>
    call(withQuery(aliasPath(alias), { reason }), { method: "DELETE" }),
  );
}

export const retire = ({ model_id }) =>
  ask("Retire the model", "It stops predicting, and can be restored.", {}, (reason) =>
    call(withQuery(modelPath(model_id), reason), { method: "DELETE" }),
  );

export const restore = ({ model_id }) =>
  ask("Restore the model", "It can predict again.", {}, (reason) =>
    call(withQuery(`${modelPath(model_id)}/restore`, reason), { method: "POST" }),
  );
