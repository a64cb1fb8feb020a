import { download, getAll, isUnfinished } from "../api.js";
import { useAction, useLoad } from "../hooks.js";
import { Cancel, Running, useRun } from "../runs.js";
import { Alert, Card, Empty, Heading, More, Scoring, Table, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { counted, inOurWords, moment } from "../words.js";
import { goalOf } from "./factors.js";
import { ImportRun, stored } from "./importer.js";

const PAGE = 100;
const OWN_PAGES = { factorization: "factorize", evaluation: "evaluate" };

export const Jobs = ({ name, detail }) => (detail ? html`<${Job} key=${detail} name=${name} id=${detail} />` : html`<${List} name=${name} />`);

function titleOf({ kind, options, automatic }) {
  if (kind === "import") return `${options.dry_run ? "Preview" : "Import"} of ${options.table ?? "links"}`;
  if (kind === "tuning") return automatic ? "Automatic tuning" : "Tuning";
  return { factorization: "Factorization", evaluation: "Evaluation", recommendation_export: "Export of lists" }[kind];
}

function outcome(job) {
  const seconds = job.finished_at && job.started_at && `${((Date.parse(job.finished_at) - Date.parse(job.started_at)) / 1000).toFixed(1)} s`;
  const hasStored = job.kind === "import" && (!job.error || job.progress.added || job.progress.updated);
  return html`
    ${isUnfinished(job) && html`<progress aria-label="Progress" value=${job.progress.fraction}></progress>`}
    ${job.error && html`<p class="error">${inOurWords(job.error.detail)}</p>`}
    ${hasStored && job.status !== "queued" && html`<p>${stored(job)}</p>`}
    ${job.kind === "factorization" && html`<p>${goalOf(job)}</p>`}
    <small>${seconds}</small>`;
}

function List({ name }) {
  const [most, setMost] = useState(PAGE);
  const jobs = useLoad(() => getAll("jobs", "jobs", {}, most), [most], 1);
  const rows = jobs.value?.map((job) => [
    html`<a href=${link(OWN_PAGES[job.kind] ?? "jobs", job.dataset ?? name, job.id)}>${titleOf(job)}</a><small>${job.file}</small>`,
    job.dataset ?? "—",
    html`<span class="badge ${job.status}">${job.status}</span>`,
    outcome(job),
    html`<time>${moment(job.created_at)}</time>`,
    isUnfinished(job) && html`<${Cancel} key=${job.id} job=${job} class="small" />`,
  ]);
  return html`
    <${Heading} title="Jobs" hint="Imports, evaluations, tunings, exports and factorizations. They survive restarts." />
    <${Alert} of=${jobs} />
    ${rows && html`<${Card}>
      ${rows.length
        ? html`<${Table} stacked headings=${["Job", "Dataset", "Status", "Outcome", "Created", ""]} rows=${rows} />`
        : html`<${Empty} title="No jobs yet">Import a file or factorize a matrix to start one.<//>`}
      <${More} shown=${0} of=${jobs.value.isCut} onClick=${() => setMost(most + PAGE)} />
    <//>`}`;
}

function Job({ name, id }) {
  const run = useRun(id), { job, result } = run, action = useAction();
  const file = job?.kind === "recommendation_export" ? "lists.csv" : `${job?.kind}.json`;
  return html`
    <${Heading} title=${job ? titleOf(job) : "Job"} hint=${job && `${job.dataset ?? ""} · ${moment(job.created_at)} · ${job.status}`}>
      ${result && html`<button onClick=${action.run(() => download(`jobs/${id}/result`, {}, file))}>Download ${file}</button>`}
      <a class="button" href=${link("jobs", name)}>All jobs</a>
    <//>
    <${Alert} of=${action} />
    <${Card}>
      ${job?.kind === "import" ? html`<${ImportRun} run=${run} />` : html`<${Running} run=${run} label="Working" /><${Alert} of=${run} />`}
      ${result?.best && html`
        <div class="figure"><${Scoring} of=${result.best} /></div>
        <p>It was the best of ${counted(result.trials.length, "setting")}, with ${result.metric} ${result.score.toFixed(4)} against ${result.default_score.toFixed(4)} for
          the defaults before it. It was ${result.adopted ? "adopted" : "not adopted"}.</p>`}
      ${job?.kind === "recommendation_export" && result && html`<p>${counted(result.rows, "row")}, for ${result.users == null ? counted(result.items, "item") : counted(result.users, "user")}.</p>`}
      ${job?.status === "cancelled" && !result && job.kind !== "import" && html`<p class="warning">It was cancelled, and has no result.</p>`}
    <//>`;
}
