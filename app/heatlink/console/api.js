// The public API. URLs are relative, so the console also works under a proxy's path.

export const key = {
  get: () => sessionStorage.getItem("heatlink-key"),
  set: (value) => sessionStorage.setItem("heatlink-key", value),
  clear: () => sessionStorage.removeItem("heatlink-key"),
};

const versions = new Map();
const given = (values) => Object.entries(values).filter(([, value]) => value != null && value !== "");

export const inDataset = (name, ...parts) => ["datasets", name, ...parts].map(encodeURIComponent).join("/");

/** Query options that make a read reflect this page's own writes, on any replica. */
export const fresh = (name) => ({ min_version: versions.get(name) });
export const saw = (name, { version }) => versions.set(name, Math.max(version ?? 0, versions.get(name) ?? 0));

async function send(method, path, { query = {}, json, form } = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  let body;
  if (json) [body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  if (form) {
    body = new FormData();
    for (const [name, value] of given(form)) body.append(name, value);
  }
  const url = `v1/${path}?${new URLSearchParams(given(query))}`;
  const response = await fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The server did not answer. Is it running?");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("key-needed"));
  throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
}

export async function call(method, path, parts) {
  const response = await send(method, path, parts);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, { query });

export async function getAll(path, field, most = 5000) {
  const found = [];
  for (let cursor = ""; cursor != null && found.length < most; ) {
    const page = await get(path, { limit: 1000, cursor });
    found.push(...page[field]);
    cursor = page.next;
  }
  return found;
}

export const blobUrl = async (path, query) => URL.createObjectURL(await (await send("GET", path, { query })).blob());

export async function download(path, query, name) {
  const href = await blobUrl(path, query);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

/** Report a job's every step until it ends or `wanted` turns false, and return its result. */
export async function follow(id, onStep, wanted = () => true) {
  while (wanted()) {
    const job = await get(`jobs/${id}`, { wait: 0.25 });
    onStep(job);
    if (job.dataset) saw(job.dataset, job);
    if (job.error) throw new Error(job.error.detail);
    if (!isUnfinished(job)) return get(`jobs/${id}/result`, { format: "json" });
  }
}
