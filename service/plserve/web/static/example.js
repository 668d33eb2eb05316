// The Colon example: its table, and the options that suit it.

import { call } from "./api.js";
import { usePreprocessing } from "./compare.js";
import { showingProblems } from "./problems.js";
import { tableCard, useTable } from "./table.js";
import { useOptions } from "./train.js";

const NAME = "colon.csv.gz";
const OPTIONS = { preprocess: [{ step: "log" }, { step: "snv" }], permutations: 1000 };

function use(options) {
  useOptions(options);
  usePreprocessing(options.preprocess);
}

export const loadExample = () =>
  showingProblems([tableCard], async () => {
    const content = await (await call(`static/${NAME}`)).blob();
    useTable(new File([content], NAME), ["tissue"]);
    use(OPTIONS);
    // The example's steps must not pass unnoticed to the user's own data.
    tableCard.addEventListener("newtable", () => use({}), { once: true });
    tableCard.querySelector("select").focus();
  });
