// Calls the service. Paths are relative, so they follow the page under a proxy's sub-path.

import { askForKey, currentKey } from "./key.js";

/** A refusal, with the `field` at fault if there is one. */
export class Problem extends Error {
  constructor({ detail, code = null, field = null, status = null }) {
    super(detail);
    Object.assign(this, { code, field, status });
  }

  get isOutage() {
    return this.status === null || this.status >= 500;
  }
}

export const modelPath = (ref) => `models/${encodeURIComponent(ref)}`;

export function withQuery(path, values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return `${path}?${new URLSearchParams(given)}`;
}

/** Returns the successful Response. If another key would help, asks for one and tries again. */
export async function call(path, { headers = {}, askForKeys = true, ...request } = {}) {
  for (;;) {
    const key = currentKey();
    const authorised = key ? { ...headers, Authorization: `Bearer ${key}` } : headers;
    const response = await send(path, { ...request, headers: authorised });
    if (response.ok) return response;
    const problem = await problemIn(response);
    if (!askForKeys || !(response.status === 401 || problem.code === "role_too_low")) throw problem;
    const changedSince = currentKey() && currentKey() !== key;
    if (!changedSince && !(await askForKey(key ? problem.message.split(". ")[0] + "." : "")))
      throw problem;
  }
}

export const json = async (path, request) => (await call(path, request)).json();

/** A multipart POST. Text and files go as they are, and all other values as JSON. */
export function upload(fields, request = {}) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    const files = [value].flat().filter((item) => item instanceof File);
    if (files.length) files.forEach((file) => body.append(name, file));
    else if (typeof value === "string") body.append(name, value);
    else if (value !== undefined) body.append(name, JSON.stringify(value));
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
  if (status === 401) {
    const detail = currentKey()
      ? "The service does not accept this key."
      : "This service needs a key.";
    return new Problem({ status, detail: `${detail} Press “Key” at the top to enter one.` });
  }
  if (response.headers.get("Content-Type")?.includes("problem+json")) {
    return new Problem(await response.json());
  }
  return new Problem({ status, detail: `A proxy or the service answered with status ${status}.` });
}
