// Long work runs as jobs. A tray on every view shows each until its outcome has been seen.

import { Problem, json, upload } from "./api.js";
import { button, byId, h } from "./dom.js";
import { moment } from "./format.js";
import { currentTable } from "./table.js";
import { prose } from "./words.js";

const LONGEST_PAUSE_MS = 1000;
const FAREWELL_MS = 8000;
const RECENT_MS = 24 * 3600 * 1000;
const SLOT = `plserve jobs ${location.pathname}`;
const KINDS = { train: "Training", compare: "Comparison" };
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const state = {
  // By job ID, through a reload: the name of its data, and whether its outcome was seen.
  notes: JSON.parse(sessionStorage.getItem(SLOT)) ?? {},
  rows: new Map(), // by job ID: its row in the tray
};

function note(id, values) {
  state.notes[id] = { ...state.notes[id], ...values };
  sessionStorage.setItem(SLOT, JSON.stringify(state.notes));
}

export const dataNameOf = (id) => state.notes[id]?.name;
export const jobPath = (id) => `jobs/${encodeURIComponent(id)}`;
const isUnfinished = (job) => job.state === "queued" || job.state === "running";

function dismiss(id) {
  note(id, { seen: true });
  state.rows.get(id)?.remove();
  state.rows.delete(id);
}

/**
 * Posts `fields` for the form, and returns the job once it has ended. It is `awaited` if the user
 * still has that form and those data in sight. If not, its outcome stays in the tray.
 */
export async function runJob(form, path, fields) {
  const { edition, name } = currentTable();
  const start = form.querySelector(".actions .primary");
  start.disabled = true;
  let job;
  try {
    // The upload is never cut short: the job might exist already, and nobody would know its ID.
    job = await json(path, upload(fields, { headers: { Prefer: "respond-async" } }));
    note(job.job_id, { name });
    job = await follow(job);
  } finally {
    start.disabled = false;
    if (document.activeElement === document.body) start.focus({ preventScroll: true });
  }
  const awaited = !form.hidden && currentTable().edition === edition;
  if (awaited && job.state !== "cancelled") dismiss(job.job_id);
  if (awaited && job.state === "failed") throw new Problem(job.error);
  return { ...job, awaited, edition };
}

/** Shows the jobs that still run, and those of this tab. `failures` adds the last day's. */
export async function adoptJobs({ failures = false } = {}) {
  // Without a key or a service there is nothing to show, and the view itself will say why.
  const { items } = await json("jobs", { askForKeys: false }).catch(() => ({ items: [] }));
  for (const job of items.toReversed()) {
    const noted = state.notes[job.job_id];
    const failed = job.state === "failed" && Date.now() - new Date(job.finished_at) < RECENT_MS;
    const wanted = noted ? !noted.seen : isUnfinished(job) || (failures && failed);
    if (wanted && !state.rows.has(job.job_id)) follow(job);
  }
}

async function follow(job) {
  const id = job.job_id;
  const name = dataNameOf(id);
  const title = `${KINDS[job.kind]} ${name ? `on ${name}` : `of ${moment(job.created_at)}`}`;
  const [bar, status] = [
    h("progress", { max: 1, "aria-label": title }),
    h("span", { role: "status" }),
  ];
  let [cancelling, trouble, wait] = [false, "", 50];
  const say = () =>
    (status.textContent = (cancelling ? "Cancelling… " : "") + (trouble || stage(job)));
  const cancel = button("Cancel", () => {
    cancelling = true;
    say();
  });
  const row = h("div", { class: "job" }, h("strong", {}, title), bar, status, cancel);
  state.rows.get(id)?.remove();
  state.rows.set(id, row);
  byId("jobs").append(row);

  while (isUnfinished(job)) {
    bar.value = job.progress;
    say();
    await pause(wait);
    wait = Math.min(1.3 * wait, LONGEST_PAUSE_MS);
    try {
      job = await json(jobPath(id), { method: cancelling ? "DELETE" : "GET" });
      trouble = "";
    } catch (problem) {
      // A job outlives a restart of the service, so an outage is waited out, and a cancel with it.
      if (problem.isOutage) trouble = "Waiting for the service…";
      else job = { ...job, state: "unknown", error: { detail: problem.message } };
    }
  }
  if (job.state === "cancelled") setTimeout(dismiss, FAREWELL_MS, id);
  bar.remove();
  status.replaceChildren(outcome(job));
  cancel.replaceWith(button("Dismiss", () => dismiss(id), { class: "quiet" }));
  return job;
}

const stage = (job) =>
  job.state === "queued" ? "Waiting in the queue…" : `${Math.floor(100 * job.progress)}%`;

function outcome({ job_id, kind, state: ending, result, error }) {
  if (ending === "cancelled") return "Cancelled.";
  if (error) {
    const what = ending === "failed" ? "Failed" : "It cannot be followed, and may still run";
    return h("span", { class: "failure" }, `${what}: ${prose(error.detail)}`);
  }
  if (!result) return "Done, but its model has been erased.";
  const [href, next] =
    kind === "train"
      ? [`#report/${result.model_id}`, "read the report"]
      : [`#compare/${job_id}`, "see the result"];
  return h("a", { href, onclick: () => setTimeout(dismiss, 0, job_id) }, `Done: ${next}`);
}
