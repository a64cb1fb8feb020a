// Importing a file: a dry run shows how it was read, and the reader corrects that before storing.

import { call, inDataset } from "../api.js";
import { useJob } from "../hooks.js";
import { Alert, Card, Drop, Field, Running, Select, Table, count } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";

const ROLES = { links: ["user", "item", "timestamp", "rating"], items: ["item", "title", "categories"] };
const OPTIONAL = ["timestamp", "title", "categories"];

export function Importer({ name, onImported }) {
  const [file, setFile] = useState();
  const [options, setOptions] = useState({ table: "links" });
  const [columns, setColumns] = useState([]);
  const check = useJob(), store = useJob();

  function submit(run, file, options, dry_run) {
    const form = { ...options, dry_run, file };
    if (!form.min_rating) delete form.rating_column;
    return run.start(call("POST", inDataset(name, "imports"), { form }));
  }
  async function preview(file, options) {
    setFile(file);
    setOptions(options);
    store.reset();
    const result = await submit(check, file, options, true);
    if (result) setColumns(result.file_columns);
  }
  const bound = (option) => ({
    value: options[option] ?? "",
    onChange: ({ target }) => preview(file, { ...(option !== "table" && options), [option]: target.value }),
  });
  const column = (role) => {
    const label = `${role[0].toUpperCase()}${role.slice(1)} column`, option = bound(`${role}_column`);
    if (!columns.length) return html`<${Field} label=${label}><input placeholder="name or position" ...${option} /><//>`;
    const found = !option.value && check.result?.columns[role];
    const choices = [["", found ? `${found} (detected)` : "Detect"], ...columns.map((each) => [each, each])];
    return html`<${Select} label=${label} ...${option} options=${[...choices, ...(OPTIONAL.includes(role) ? [["none", "None"]] : [])]} />`;
  };
  const shown = store.result ?? check.result;
  return html`
    <${Card} title="Import a file">
      <${Drop} file=${file} label="Drop links or items here, or choose a file" hint="CSV, TSV, JSON Lines, Parquet or xlsx, gzipped or not"
        onFile=${(chosen) => (setColumns([]), preview(chosen, { table: options.table }))} />
      ${file &&
      html`<div class="fields">
        <${Select} label="The file holds" options=${[["links", "Links"], ["items", "Items"]]} ...${bound("table")} />
        ${ROLES[options.table].map(column)}
        ${options.table === "links" &&
        html`
          <${Field} label="Least rating"><input type="number" step="any" placeholder="keep all" ...${bound("min_rating")} /><//>
          <${Field} label="Time format"><input placeholder="detect" ...${bound("timestamp_format")} /><//>
          <${Field} label="Time zone"><input placeholder="UTC" ...${bound("timezone")} /><//>`}
        <${Field} label="Encoding"><input placeholder="detect" ...${bound("encoding")} /><//>
        <${Select} label="First row" options=${[["", "Detect"], ["true", "Header"], ["false", "Data"]]} ...${bound("header")} />
        ${/\.xlsx$/i.test(file.name) && html`<${Field} label="Sheet"><input ...${bound("sheet")} /><//>`}
      </div>`}
      <${Running} run=${check} label="Reading the file" />
      <${Alert} error=${store.error ?? check.error} />
      ${shown && html`<${Report} result=${shown} />`}
      <${Running} run=${store} label="Importing" />
      ${store.result &&
      html`<p class="success" role="status">
        ${store.job.status === "cancelled" && "Cancelled. "}Added ${count(store.result.added)} ${options.table};
        ${" "}${count(store.result.existing)} rows were repeats or already there.
      </p>`}
      ${check.result && !store.busy && !store.result &&
      html`<div class="row">
        <button class="primary" onClick=${() => submit(store, file, options, false).then(onImported)}>Import into ${name}</button>
        <span class="muted">Nothing has been stored yet.</span>
      </div>`}
    <//>`;
}

function Report({ result }) {
  const headings = Object.keys(result.preview[0] ?? {});
  const text = (value) => (Array.isArray(value) ? value.join(", ") : value instanceof Object ? JSON.stringify(value) : `${value ?? "—"}`);
  const skipped = Object.entries(result.skipped).map(([reason, rows]) => `${count(rows)} skipped: ${reason.replaceAll("_", " ")}`);
  return html`
    <div class="row">${[`${count(result.rows_read)} rows read`, ...skipped].map((fact) => html`<span class="badge">${fact}</span>`)}</div>
    ${result.warnings.map((warning) => html`<p class="warning">${warning}</p>`)}
    <${Table} headings=${headings} rows=${result.preview.slice(0, 5).map((row) => headings.map((name) => text(row[name])))} />`;
}
