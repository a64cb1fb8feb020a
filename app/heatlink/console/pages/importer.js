// Importing a file: a dry run shows how it was read, and the reader corrects that before storing.

import { call, given, inDataset, isUnfinished, submit } from "../api.js";
import { Drop, Field, NUMBER, useDraft } from "../forms.js";
import { useAction, useCanWrite, useFile, useKept, useLoad, useSettled } from "../hooks.js";
import { Running, useRun } from "../runs.js";
import { Alert, Card, Table, Write } from "../ui.js";
import { html, useEffect, useRef, useState } from "../vendor/preact-htm.js";
import { CHOICES, LABELS, count, counted, inOurWords, shown } from "../words.js";

const ROLES = { links: ["user", "item", "timestamp", "kind", "weight", "rating"], items: ["item", "title", "categories"] };
const REQUIRED = ["user", "item", "rating"];
const SKIPPED = {
  no_user: "no user", no_item: "no item", no_rating: "no rating", below_min_rating: "a low rating", future_time: "a time in the future",
  partial_return: "returning only a part", user_deleted: "a deleted user", item_deleted: "a deleted item", link_deleted: "a deleted link", attributes_too_large: "too many attributes",
};

export function Importer({ name, kinds, onImported }) {
  const [file, setFile] = useFile(`import/${name}`);
  const draft = useDraft(`import/${name}`, { table: "links" }), options = given(draft.values);
  const [id, setId] = useKept(`importing/${name}`);
  const store = useRun(id), storing = useAction(), canWrite = useCanWrite();
  const check = usePreview(name, file, JSON.stringify([options, kinds]));
  const isLocked = store.busy || storing.busy;
  useEffect(() => void (store.job && !store.busy && onImported()), [store.busy]);

  const start = storing.run(async () => setId((await submit(inDataset(name, "imports"), { form: { ...options, file } })).id));
  const startOver = (values) => (draft.replace(values), setId(), storing.clear());
  const field = (option) => ({ ...draft.field(option), onValue: (value) => startOver({ ...draft.values, [option]: value }) });
  return html`
    <${Card} title="Import a file">
      <${Drop} file=${file} disabled=${isLocked || !canWrite} label="Drop links or items here, or choose a file"
        hint="CSV, TSV, JSON, Parquet or xlsx; plain, gzipped or in a zip" onFile=${(next) => (setFile(next), startOver({ table: options.table }))} />
      ${file && html`<fieldset disabled=${isLocked}><${Options} table=${options.table} field=${field} check=${check} onTable=${(table) => startOver({ table })} /></fieldset>`}
      ${id && !store.isGone
        ? html`<${ImportRun} run=${store} />`
        : file && html`
          <${Running} run=${{ busy: check.busy }} label="Reading the file" />
          <${Alert} of=${[storing, check]} />
          ${check.result && html`<${Report} result=${check.result} />`}
          <${Running} run=${{}} sending=${storing.busy} label="Importing" />
          ${check.result && !storing.busy && html`
            <div class="row">
              <${Write} class="primary" disabled=${check.busy} onClick=${start}>Import into ${name}<//>
              <span class="muted">Nothing has been stored yet.</span>
            </div>`}`}
    <//>`;
}

/** A dry run for the latest `request`, and the file's columns as far as any run has found them. */
function usePreview(name, file, request) {
  const settled = useSettled(request, 0.6), last = useRef();
  const submitted = useLoad(async () => {
    if (last.current && isUnfinished(last.current)) call("POST", `jobs/${last.current.id}/cancel`).catch(() => {});
    const form = { ...JSON.parse(settled)[0], dry_run: true, file };
    return file && { file, settled, job: await submit(inDataset(name, "imports"), { form }) };
  }, [file, settled]);
  const isCurrent = submitted.value?.file === file && submitted.value?.settled === request;
  const run = useRun(submitted.value?.file === file ? submitted.value?.job.id : null);
  const [known, setKnown] = useState({});
  const columns = run.result?.file_columns ?? run.job?.progress.file_columns;
  last.current = run.job;
  useEffect(() => void (columns && setKnown({ file, columns })), [JSON.stringify(columns), run.job?.id]);
  const error = submitted.error ?? (isCurrent ? run.error : undefined);
  return { result: run.result, error, busy: !error && (run.busy || !isCurrent), columns: known.file === file ? known.columns : [] };
}

function Options({ table, field, check, onTable }) {
  const column = (role) => {
    const bound = field(`${role}_column`), found = !bound.value && check.result?.columns[role];
    const names = check.columns.map((each, index) => (each && check.columns.indexOf(each) === check.columns.lastIndexOf(each) ? [each, each] : [`${index + 1}`, `Column ${index + 1}`]));
    const choices = [["", found ? `${found} (detected)` : "Detect"], ...names, ...(REQUIRED.includes(role) ? [] : [["none", "None"]])];
    return html`<${Field} ...${bound} choices=${choices} />`;
  };
  const text = (option, placeholder, more) => html`<${Field} ...${field(option)} placeholder=${placeholder} ...${more} />`;
  const isLinks = table === "links";
  return html`
    <div class="fields">
      <${Field} ...${field("table")} onValue=${onTable} />
      ${ROLES[table].map(column)}
      ${isLinks ? [text("min_rating", "keep all", NUMBER), text("block_below", "block none", NUMBER)] : text("missing")}
    </div>
    ${!isLinks && html`<${Attributes} columns=${check.columns} ...${field("attribute_columns")} />`}
    <div class="fields">
      ${text("header")} ${text("raw_ids")} ${text("encoding", "detect")} ${text("sheet", "the only one")}
      ${isLinks
        ? [text("timestamp_format", "detect"), text("timezone", "UTC"), text("item_separator", "one item a cell"),
           text("layout", "", { choices: { "": "One link a row", adjacency: CHOICES.layout.adjacency } })]
        : text("category_separator", "detect")}
    </div>`;
}

/** The option lists positions, since a name may hold a comma. */
function Attributes({ columns, value, onValue }) {
  const chosen = value ? value.split(",") : [];
  const toggle = (place) => onValue((chosen.includes(place) ? chosen.filter((each) => each !== place) : [...chosen, place]).join(","));
  return html`
    <div class="field" role="group" aria-label=${LABELS.attribute_columns}>
      <span>${LABELS.attribute_columns}, for filters and boosts</span>
      <div class="row wide">${columns.map((column, index) => column && html`
        <label class="row"><input type="checkbox" checked=${chosen.includes(`${index + 1}`)} onChange=${() => toggle(`${index + 1}`)} />${column}</label>`)}
      </div>
    </div>`;
}

/** What an import has stored, from its result or its progress. */
export function stored({ options, status, progress }) {
  if (options.dry_run) return "Nothing was stored";
  const { added = 0, updated, hidden } = progress;
  const facts = options.table === "items"
    ? `Added ${counted(added, "item")}, updated ${count(updated ?? 0)}${hidden ? `, hid ${count(hidden)}` : ""}`
    : `Added ${counted(added, "link")}`;
  return facts + ({ running: " so far", cancelled: " before it was cancelled", failed: " before it failed" }[status] ?? "");
}

export function ImportRun({ run }) {
  const { job, result } = run;
  const repeats = result?.existing > 0 && job.options.table !== "items" && ` ${counted(result.existing, "row")} repeated a link.`;
  return html`
    <${Running} run=${run} label=${job?.options.dry_run ? "Reading the file" : "Importing"} />
    <${Alert} of=${run} />
    ${job && html`<p class=${job.status === "succeeded" ? "success" : run.busy ? "muted" : "warning"} role=${run.busy ? null : "status"}>
      ${job.file && `${job.file}: `}${stored(job)}.${repeats}${result?.blocks > 0 && ` ${counted(result.blocks, "row")} became blocks.`}
    </p>`}
    ${result && html`<${Report} result=${result} />`}`;
}

function Report({ result }) {
  const headings = Object.keys(result.preview[0] ?? {});
  const skipped = Object.entries(result.skipped).map(([reason, rows]) => `${count(rows)} skipped for ${SKIPPED[reason] ?? reason}`);
  return html`
    <div class="row">
      ${[`${counted(result.rows_read, "row")} read`, ...skipped].map((fact) => html`<span class="badge">${fact}</span>`)}
      ${result.read_as && html`<span class="muted">Read as ${result.read_as}.</span>`}
    </div>
    ${result.warnings.map((warning) => html`<p class="warning">${inOurWords(warning)}</p>`)}
    <${Table} headings=${headings} rows=${result.preview.slice(0, 5).map((row) => headings.map((name) => shown(row[name])))} />`;
}
