// What the service made of the data: its shape, the role of each column, and the spectra.

import { h } from "./dom.js";
import { figure } from "./figure.js";
import { count, some } from "./format.js";

export function shapeOf({ n_samples, n_features, n_files, columns }) {
  const shape = `${count(n_samples, "sample")} × ${count(n_features, "feature")}`;
  return [
    h("strong", {}, shape),
    columns.first_feature && `, from ${columns.first_feature} to ${columns.last_feature}`,
    n_files > 1 && `, in ${count(n_files, "file")}`,
    ".",
  ];
}

export const idsOf = ({ id }) => (id === null ? "row numbers" : id || "the unnamed first column");

/** The groups that the service makes where no column gives them, or null. */
export const replicatesOf = ({ columns, n_samples, n_groups }) =>
  !columns.group && n_groups && n_groups < n_samples ? "samples with one ID" : null;

export function rolesOf(found) {
  const { columns, n_samples, n_groups } = found;
  const grouping = columns.group ?? replicatesOf(found);
  const left = columns.n_ignored > 5 ? `${count(columns.n_ignored, "column")}, such as ` : "";
  const roles = {
    Target: some(columns.target),
    IDs: idsOf(columns),
    Groups: grouping && `${grouping} (${count(n_groups ?? n_samples, "group")})`,
    Batches: columns.batch,
    Weights: columns.weight,
    "Left out": left + columns.ignored.slice(0, 5).join(", "),
  };
  return Object.entries(roles).map(([role, column]) =>
    h("span", {}, `${role}: `, column ? h("strong", {}, column) : "none", " "),
  );
}

export function spectraOf({ spectra, n_samples }) {
  if (!spectra) return null;
  const { axis, unit, signal, sample_ids, values } = spectra;
  const data = values.map((y, row) => ({
    x: axis,
    y,
    name: sample_ids[row],
    mode: "lines",
    line: { width: 1, color: "rgba(0, 114, 178, 0.45)" },
    hovertemplate: "<b>%{fullData.name}</b><br>%{x}: %{y:.4g}",
  }));
  const layout = {
    // Wavenumbers are read from high to low.
    xaxis: { title: { text: unit ?? "" }, autorange: unit === "cm-1" ? "reversed" : true },
    yaxis: { title: { text: signal ?? "" } },
    margin: { t: 8 },
    showlegend: false,
  };
  const caption = [
    values.length < n_samples &&
      `${values.length} spectra are drawn, the highest and lowest among them. `,
    "Point at an odd line to see its sample.",
  ];
  return figure("Spectra", { data, layout }, { caption, shows: "measured" });
}
