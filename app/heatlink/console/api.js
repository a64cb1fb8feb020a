// The public API. URLs are relative, so the console also works under a proxy's path.

export const key = {
  get: () => sessionStorage.getItem("heatlink-key"),
  set: (value) => sessionStorage.setItem("heatlink-key", value),
  clear: () => sessionStorage.removeItem("heatlink-key"),
};

/** `status` is 0 where no answer came. */
export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
  get mayPass() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const versions = new Map();
export const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value != null && value !== ""));
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
export const inDataset = (name, ...parts) => ["datasets", name, ...parts].map(encodeURIComponent).join("/");

/** Query options that make a read reflect this page's own writes, on any replica. */
export const fresh = (name) => ({ min_version: versions.get(name) });
export const saw = (name, { version }) => versions.set(name, Math.max(version ?? 0, versions.get(name) ?? 0));
export const forget = (name) => versions.delete(name);

function silence() {
  throw new Failure("The server did not answer. Is it running?", 0);
}

async function send(method, path, { query = {}, json, form, headers = {} } = {}) {
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  let body;
  if (json) [body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  if (form) {
    body = new FormData();
    for (const [name, value] of Object.entries(given(form))) body.append(name, value);
  }
  const response = await fetch(`v1/${path}?${new URLSearchParams(given(query))}`, { method, headers, body }).catch(silence);
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("key-needed"));
  throw new Failure((await response.json().catch(() => ({}))).detail ?? `The server answered ${response.status}.`, response.status);
}

export async function call(method, path, parts) {
  const response = await send(method, path, parts);
  return response.status === 204 ? null : response.json().catch(silence);
}

export const get = (path, query) => call("GET", path, { query });
export const read = (name, parts, query) => get(inDataset(name, ...parts), { ...query, ...fresh(name) });

export async function write(name, method, parts, json) {
  const answer = await call(method, inDataset(name, ...parts), { json });
  saw(name, answer);
  return answer;
}

/** Every page, or as many as hold `most`. The list's `isCut` says whether there are more. */
export async function getAll(path, field, query = {}, most = Infinity) {
  const found = [];
  let cursor = "";
  while (cursor != null && found.length < most) {
    const page = await get(path, { ...query, limit: Math.min(most - found.length, 1000), cursor });
    found.push(...page[field]);
    cursor = page.next;
  }
  return Object.assign(found, { isCut: cursor != null });
}

export const blobUrl = async (path, query) => URL.createObjectURL(await (await send("GET", path, { query })).blob());

export async function download(path, query, name) {
  const href = await blobUrl(path, query);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

/** Start a job. If the answer is lost, the same key finds the job, and makes no second one. */
export async function submit(path, parts) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  for (let attempt = 1; ; attempt++) {
    try {
      return await call("POST", path, { ...parts, headers });
    } catch (failure) {
      if (!failure.mayPass || attempt === 4) throw failure;
      await pause(attempt);
    }
  }
}

export async function ended(job) {
  while (isUnfinished(job)) job = await get(`jobs/${job.id}`, { wait: 5 });
  if (job.dataset) saw(job.dataset, job);
  if (job.error) throw new Failure(job.error.detail, job.error.status);
  return job;
}
