// The API key: asked for when the service wants one, and kept for this tab only.

import { byId } from "./dom.js";

// Services under different sub-paths of one host share their storage.
const SLOT = `plserve key ${location.pathname}`;
const dialog = byId("key-dialog");
let question = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

/** Resolves to whether a key was given. Calls that meet an open dialog share its answer. */
export function askForKey(complaint = "") {
  question ??= new Promise((resolve) => {
    byId("key-problem").textContent = complaint;
    dialog.returnValue = "";
    dialog.showModal();
    const answer = () => {
      question = null;
      byId("key").value = "";
      byId("change-key").hidden = !currentKey();
      resolve(dialog.returnValue === "given");
    };
    dialog.addEventListener("close", answer, { once: true });
  });
  return question;
}

dialog.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const key = byId("key").value.trim();
  if (!/^[ -~]+$/.test(key)) {
    byId("key-problem").textContent = "That holds characters that no key has. Copy it again.";
    return;
  }
  sessionStorage.setItem(SLOT, key);
  dialog.close("given");
});

byId("forget-key").addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  dialog.close();
});
byId("change-key").addEventListener("click", () => askForKey());
byId("change-key").hidden = !currentKey();
