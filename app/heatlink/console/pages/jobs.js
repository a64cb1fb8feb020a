import { call, download, get, isUnfinished } from "../api.js";
import { useAction, useLoad } from "../hooks.js";
import { Alert, Card, Empty, Heading, Table, link, moment } from "../ui.js";
import { html } from "../vendor/preact-htm.js";

export function Jobs({ name }) {
  const { value, error, reload } = useLoad(() => get("jobs"), [], 1);
  const [act, failure] = useAction();

  function action(job) {
    if (isUnfinished(job)) {
      return html`<button class="small" onClick=${act(() => call("POST", `jobs/${job.id}/cancel`).then(reload))}>Cancel</button>`;
    }
    if (job.error) return null;
    if (job.kind === "factorization") return html`<a class="button small" href=${link("factorize", name, job.id)}>Open</a>`;
    const file = `${job.kind}.${job.kind === "recommendation_export" ? "csv" : "json"}`;
    return html`<button class="small" onClick=${act(() => download(`jobs/${job.id}/result`, {}, file))}>Result</button>`;
  }
  const rows = value?.jobs.map((job) => [
    html`${job.kind.replace("_", " ")}<small>${job.id.slice(0, 8)}</small>`,
    job.dataset ?? "—",
    html`<span class="badge ${job.status}">${job.status}</span>`,
    isUnfinished(job) ? html`<progress aria-label="Progress" value=${job.progress.fraction}></progress>` : (job.error?.detail ?? took(job)),
    html`<time>${moment(job.created_at)}</time>`,
    action(job),
  ]);
  return html`
    <${Heading} title="Jobs" hint="Imports, evaluations, tunings, exports and factorizations. They survive restarts." />
    <${Alert} error=${failure ?? error} />
    <${Card}>
      ${rows?.length === 0 && html`<${Empty} title="No jobs yet">Import a file or factorize a matrix to start one.<//>`}
      ${rows?.length > 0 && html`<${Table} headings=${["Job", "Dataset", "Status", "Progress", "Created", "#"]} rows=${rows} />`}
    <//>`;
}

const took = (job) => job.started_at && `${((Date.parse(job.finished_at) - Date.parse(job.started_at)) / 1000).toFixed(1)} s`;
