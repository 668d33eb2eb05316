// Runs long work as a job, with a progress bar and a way to cancel it.

import { Problem, json, upload } from "./api.js";
import { button, h } from "./dom.js";

const LONGEST_PAUSE_MS = 1000;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Posts `fields` for the form, and returns the job's result; null if it was cancelled. */
export async function runJob(form, path, fields) {
  const start = form.querySelector(".actions .primary");
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const state = h("span", { role: "status" }, "Sending…");
  const watch = { cancelled: false, bar, state };
  const cancel = button("Cancel", () => {
    watch.cancelled = true;
    state.textContent = "Cancelling…";
  });
  const panel = h("div", { class: "job", tabindex: -1 }, bar, state, cancel);
  form.querySelector(".job")?.remove();
  start.after(panel);
  start.disabled = true;
  panel.focus(); // not Cancel itself, which a second Enter would press
  let job;
  try {
    // The upload is never cut short: the job might exist already, and nobody would know its ID.
    job = await json(path, upload(fields, { headers: { Prefer: "respond-async" } }));
    job = await follow(job, watch);
  } finally {
    start.disabled = false;
    if (panel.contains(document.activeElement)) start.focus();
    if (job?.state === "cancelled")
      panel.replaceChildren(h("span", { role: "status" }, "Cancelled."));
    else panel.remove();
  }
  if (job.state === "failed") throw new Problem(job.error);
  return job.result;
}

async function follow(job, watch) {
  const path = `jobs/${encodeURIComponent(job.job_id)}`;
  let wait = 50;
  while (job.state === "queued" || job.state === "running") {
    if (!watch.cancelled) showProgress(job, watch);
    await pause(wait);
    wait = Math.min(1.3 * wait, LONGEST_PAUSE_MS);
    try {
      job = await json(path, { method: watch.cancelled ? "DELETE" : "GET" });
    } catch (error) {
      // A job outlives a restart of the service, so an outage is waited out.
      const outage = error instanceof Problem && (error.status === null || error.status > 500);
      if (!outage || watch.cancelled) throw error;
      job = { ...job, away: true };
    }
  }
  return job;
}

function showProgress(job, { bar, state }) {
  bar.value = job.progress;
  if (job.away) state.textContent = "Waiting for the service…";
  else if (job.state === "queued") state.textContent = "Waiting in the queue…";
  else state.textContent = `${Math.floor(100 * job.progress)}%`;
}
