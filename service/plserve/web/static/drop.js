// A place to drop files or a folder, which the mouse and the keyboard can also open.

import { button, fill, h } from "./dom.js";
import { copyOf } from "./field.js";
import { filesName } from "./format.js";

const ANY_DATA =
  "or choose files: tables (CSV, Excel), scans (OPUS, JCAMP, SPC, ASD, text) or a ZIP";

// A file dropped beside the zone would replace the page.
for (const type of ["dragover", "drop"]) {
  window.addEventListener(type, (event) => event.preventDefault());
}

/** Fills `place`, and calls `onFiles` at each drop. Returns a function that shows files, or none. */
export function dropZone(place, invitation, onFiles, { oneTable = false } = {}) {
  const [title, hint] = [h("strong"), h("span")];
  const input = h("input", {
    type: "file",
    multiple: !oneTable,
    class: "unseen",
    "aria-label": invitation,
  });
  const folder = h("input", { type: "file", webkitdirectory: true, hidden: true });
  const zone = h("label", { class: "drop" }, input, title, hint);
  const problem = h("p", { class: "problem", role: "alert" });

  function show(files = []) {
    const kinds = oneTable ? "or choose a file: CSV, TSV or Excel (XLSX)" : ANY_DATA;
    fill(title, files.length ? filesName(files) : invitation);
    fill(hint, files.length ? "Drop or choose other data to replace this" : kinds);
    zone.classList.toggle("filled", files.length > 0);
  }

  /** Takes [file, path] pairs. The path tells plot1/scan.0 from plot2/scan.0. */
  async function take(found) {
    let files;
    try {
      const visible = (await found).filter(([, path]) => !/(^|\/)\./.test(path));
      files = await Promise.all(visible.map(([file, path]) => copyOf(file, path)));
    } catch {
      return fill(problem, "That cannot be read. Close it in other programs, and try again.");
    }
    input.value = folder.value = "";
    if (!files.length) return fill(problem, "There are no files in that. Drop files or a folder.");
    files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    show(files);
    onFiles(files);
  }

  for (const chooser of [input, folder]) {
    chooser.addEventListener("change", () => take([...chooser.files].map(withPath)));
  }
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", ({ dataTransfer }) => {
    zone.classList.remove("over");
    const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
    take(allOf(items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile())));
  });
  const browse = button("Choose a folder", () => folder.click(), { class: "quiet folder" });
  place.dataset.field = "file";
  fill(place, zone, !oneTable && [browse, folder], problem);
  show();
  return show;
}

const withPath = (file) => [file, file.webkitRelativePath || file.name];
const allOf = async (entries) => (await Promise.all(entries.map(filesIn))).flat();

async function filesIn(entry) {
  if (entry instanceof File) return [withPath(entry)];
  const path = entry.fullPath.slice(1);
  if (entry.isFile) return [[await new Promise((done, fail) => entry.file(done, fail)), path]];
  if (entry.name.startsWith(".")) return [];
  const [reader, inside] = [entry.createReader(), []];
  // A folder's entries come a hundred at a time.
  for (;;) {
    const more = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!more.length) return allOf(inside);
    inside.push(...more);
  }
}
