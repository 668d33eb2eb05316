// Calls the service. Paths are relative, so they follow the page under a proxy's sub-path.

import { askForKey, currentKey } from "./key.js";

/** A refusal, with the `field` at fault if there is one. */
export class Problem extends Error {
  constructor({ detail, code = null, field = null, status = null }) {
    super(detail);
    Object.assign(this, { code, field, status });
  }
}

export const modelPath = (ref) => `models/${encodeURIComponent(ref)}`;

/** Returns the successful Response. On a status in `askOn`, asks for a key and tries again. */
export async function call(path, { headers = {}, askOn = [401], ...request } = {}) {
  for (;;) {
    const key = currentKey();
    const authorised = key ? { ...headers, Authorization: `Bearer ${key}` } : headers;
    const response = await send(path, { ...request, headers: authorised });
    if (response.ok) return response;
    const problem = await problemIn(response);
    if (!askOn.includes(response.status)) throw problem;
    const changedSince = currentKey() && currentKey() !== key;
    if (!changedSince && !(await askForKey(key ? problem.message : ""))) throw problem;
  }
}

export const json = async (path, request) => (await call(path, request)).json();

/** A multipart POST. Text and files go as they are, and all other values as JSON. */
export function upload(fields, request = {}) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined) continue;
    const plain = typeof value === "string" || value instanceof File;
    body.append(name, plain ? value : JSON.stringify(value));
  }
  return { method: "POST", body, ...request };
}

async function send(path, request) {
  try {
    return await fetch(path, request);
  } catch (error) {
    if (request.signal?.aborted) throw error;
    throw new Problem({ detail: "The service does not answer. Check that it is running." });
  }
}

async function problemIn(response) {
  const { status } = response;
  if (response.headers.get("Content-Type")?.includes("problem+json")) {
    return new Problem(await response.json());
  }
  return new Problem({ status, detail: `A proxy or the service answered with status ${status}.` });
}
