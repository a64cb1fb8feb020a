// Following a job by its id, which is all that a page has to keep.

import { call, get, isUnfinished, saw } from "./api.js";
import { useAction, useLoad } from "./hooks.js";
import { Alert, Write } from "./ui.js";
import { html } from "./vendor/preact-htm.js";

async function stateOf(id, isFirst) {
  const job = await get(`jobs/${id}`, { wait: isFirst ? 0 : 0.3 });
  if (job.dataset) saw(job.dataset, job);
  if (isUnfinished(job) || job.error) return { job };
  const result = await get(`jobs/${id}/result`, { format: "json" }).catch((failure) => {
    if (failure.status !== 409) throw failure; // it was cancelled before it had one
  });
  return { job, result };
}

/** The job, and once it has ended its `result` or `error`. A lost request is tried again. */
export function useRun(id) {
  const loaded = useLoad(async () => (id ? stateOf(id, loaded.value?.job?.id !== id) : {}), [id], ({ job }) => job && isUnfinished(job) && 0.05);
  const { job, result } = id && loaded.value?.job?.id === id ? loaded.value : {};
  const isGone = loaded.error?.status === 404;
  const error = job?.error ? new Error(job.error.detail) : loaded.error;
  return { job, result, error, isGone, busy: Boolean(id) && (job ? isUnfinished(job) : !loaded.error || loaded.error.mayPass) };
}

export function Cancel({ job, ...rest }) {
  const cancelling = useAction();
  return html`
    <${Write} type="button" disabled=${cancelling.busy} onClick=${cancelling.run(() => call("POST", `jobs/${job.id}/cancel`))} ...${rest}>Cancel<//>
    <${Alert} of=${cancelling} />`;
}

export const Running = ({ run: { job, busy }, label, sending }) =>
  (busy || sending) &&
  html`
    <div class="running">
      <span role="status">${sending ? "Sending" : job?.status === "queued" ? "Waiting for a worker" : label}…</span>
      <progress aria-label=${label} value=${(!sending && job?.progress.fraction) || 0}></progress>
      ${job && !sending && html`<${Cancel} job=${job} />`}
    </div>`;
