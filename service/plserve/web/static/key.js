// The API key: asked for when the service wants one, checked at once, and kept for this tab only.

import { byId } from "./dom.js";
import { prose } from "./words.js";

// Services under different sub-paths of one host share their storage.
const SLOT = `plserve key ${location.pathname}`;
const dialog = byId("key-dialog");
let question = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

/** Resolves to whether a key was given. Calls that meet an open dialog share its answer. */
export function askForKey(complaint = "") {
  question ??= new Promise((resolve) => {
    byId("key-problem").textContent = prose(complaint);
    dialog.returnValue = "";
    dialog.showModal();
    const answer = () => {
      question = null;
      byId("key").value = "";
      byId("change-key").hidden = false;
      resolve(dialog.returnValue === "given");
    };
    dialog.addEventListener("close", answer, { once: true });
  });
  return question;
}

async function faultOf(key) {
  if (!/^[ -~]+$/.test(key)) return "That holds characters that no key has. Copy it again.";
  const headers = { Authorization: `Bearer ${key}` };
  const reply = await fetch("aliases", { headers }).catch(() => null);
  if (reply?.status === 401) return "The service does not accept this key. Copy it again.";
  return reply?.ok ? "" : "The service does not answer, so the key cannot be checked. Try again.";
}

dialog.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const key = byId("key").value.trim();
  const fault = await faultOf(key);
  byId("key-problem").textContent = fault;
  if (fault) return;
  sessionStorage.setItem(SLOT, key);
  dialog.close("given");
});

byId("forget-key").addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  dialog.close();
});
byId("change-key").hidden = !currentKey();
