// A place to drop a table, which the mouse and the keyboard can also open.

import { fill, h } from "./dom.js";

// A file dropped beside the zone would replace the page.
for (const type of ["dragover", "drop"]) {
  window.addEventListener(type, (event) => event.preventDefault());
}

/** Fills `place`, and calls `onFile` with each file. Returns a function that shows a file's name. */
export function dropZone(place, invitation, onFile) {
  const title = h("strong", {}, invitation);
  const hint = h("span", {}, "or choose a file: CSV, TSV or Excel (XLSX)");
  const input = h("input", { type: "file", class: "unseen", "aria-label": invitation });
  const zone = h("label", { class: "drop" }, input, title, hint);
  const problem = h("p", { class: "problem", role: "alert" });

  function showName(name) {
    fill(title, name);
    fill(hint, "Drop or choose another file to replace it");
    zone.classList.add("filled");
  }

  async function take(file) {
    if (!file) return;
    let copy;
    try {
      // A copy, so that every later call sends what was shown even if the file is saved again.
      copy = new File([await file.arrayBuffer()], file.name);
    } catch {
      fill(problem, "That cannot be read as a file. Choose one table, not a folder.");
      return;
    }
    input.value = "";
    showName(file.name);
    onFile(copy);
  }

  input.addEventListener("change", () => take(input.files[0]));
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    take(event.dataTransfer.files[0]);
  });
  place.dataset.field = "file";
  fill(place, zone, problem);
  return showName;
}
