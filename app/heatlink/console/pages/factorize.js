import { blobUrl, call, download, get, inDataset } from "../api.js";
import { Chart } from "../chart.js";
import { useAction, useJob, useLoad } from "../hooks.js";
import { Alert, Card, Drop, Field, Heading, Running, Select, Stats, Table, count, fieldsOf, link } from "../ui.js";
import { html, useEffect, useState } from "../vendor/preact-htm.js";

const GOALS = { "": "Fewest errors", exact: "No errors, fewest factors", safe: "Never add a one" };
const SHOWN = 100;

export function Factorize({ name, detail }) {
  const [file, setFile] = useState();
  const [act, failure] = useAction();
  const start = act(async ({ target, submitter }) => {
    const { goal, rank, time_limit, ...layout } = fieldsOf(target);
    const number = (text) => (text ? Number(text) : null);
    const options = { rank: number(rank), time_limit: number(time_limit), lossless: goal === "exact", allow_false_positives: goal !== "safe" };
    const job = await (submitter?.value === "dataset"
      ? call("POST", inDataset(name, "factorizations"), { json: options })
      : call("POST", "factorizations", { form: { ...options, ...layout, file } }));
    location.hash = link("factorize", name, job.id);
  });
  if (detail) return html`<${Run} key=${detail} name=${name} id=${detail} />`;
  return html`
    <${Heading} title="Factorize" hint="Find the overlapping groups of rows and columns that explain a binary matrix." />
    <form onSubmit=${start}>
      <${Card} title="Matrix">
        <${Drop} file=${file} onFile=${setFile} label="Drop a matrix here, or choose a file"
          hint="CSV, TSV, xlsx, a list of pairs, Matrix Market, FIMI, .cxt, JSON, .npy or .npz" />
        <div class="fields">
          <${Field} label="Rank"><input name="rank" type="number" min="1" placeholder="choose for me" /><//>
          <${Field} label="Seconds"><input name="time_limit" type="number" min="0.1" step="any" placeholder="until it stalls" /><//>
          <${Select} label="Goal" name="goal" options=${Object.entries(GOALS)} />
          <${Select} label="Layout" name="layout" options=${[["", "Detect"], ...["matrix", "pairs", "transactions"].map((each) => [each, each])]} />
          <${Select} label="First row" name="header" options=${[["", "Detect"], ["true", "Header"], ["false", "Data"]]} />
          <${Select} label="Blank cells" name="blank" options=${[["", "Detect"], ["zero", "Mean zero"], ["unknown", "Are unknown"]]} />
          <${Field} label="Encoding"><input name="encoding" placeholder="detect" /><//>
          <${Field} label="Columns to ignore"><input name="ignore_columns" placeholder="none" /><//>
          <${Field} label="Sheet"><input name="sheet" placeholder="the only one" /><//>
        </div>
        <${Alert} error=${failure} />
        <div class="row">
          <button class="primary" disabled=${!file}>Factorize the file</button>
          <button value="dataset">Find taste groups in ${name}</button>
        </div>
      <//>
    </form>`;
}

function Run({ name, id }) {
  const [points, setPoints] = useState([]);
  const run = useJob(({ progress }) => {
    if ("error" in progress) setPoints((before) => (before.at(-1)?.seconds === progress.seconds ? before : [...before, progress]));
  });
  const [act, failure] = useAction();
  useEffect(() => void run.start({ id }), []);
  const { result } = run;
  const history = result ? [...result.history, { ...result.history.at(-1), seconds: result.seconds }] : points;
  const save = (label, query, file) =>
    html`<button onClick=${act(() => download(`jobs/${id}/result`, query, file))}>${label}</button>`;
  const chart = history.length > 0 && html`
    <${Chart} x=${history.map((point) => point.seconds)} xLabel="Seconds" stepped series=${{ Error: history.map((point) => point.error) }} />`;
  return html`
    <${Heading} title="Factorization" hint=${result ? `Stopped by ${result.stopped_by.replace("_", " ")} after ${count(result.generations)} generations, with seed ${result.seed}.` : "Cancelling keeps the best factors so far."}>
      ${result && [
        save("xlsx", { format: "xlsx" }, "factors.xlsx"),
        save("W as CSV", { format: "csv", part: "row_factors" }, "row_factors.csv"),
        save("H as CSV", { format: "csv", part: "column_factors" }, "column_factors.csv"),
        save("npz", { format: "npz" }, "factors.npz"),
      ]}
      <a class="button primary" href=${link("factorize", name)}>New</a>
    <//>
    <${Alert} error=${failure ?? run.error} />
    ${run.busy && html`<${Card} title="Error" aside=${points.length > 0 && count(points.at(-1).error)}><${Running} run=${run} label="Searching" />${chart}<//>`}
    ${result && html`<${Result} id=${id} result=${result} chart=${chart} />`}`;
}

function Result({ id, result, chart }) {
  const picture = useLoad(() => blobUrl(`jobs/${id}/result`, { format: "png" }), []);
  const isListable = result.error <= 500_000;
  const wrong = useLoad(async () => (isListable ? (await get(`jobs/${id}/result`, { part: "errors" })).errors : []), []);
  const label = (side) => (index) => result[`${side}_labels`]?.[index] ?? `${side} ${index + 1}`;
  const some = (indices, side) => html`
    <b>${count(indices.length)}</b> <span class="muted">${indices.slice(0, 8).map(label(side)).join(", ")}${indices.length > 8 && ", …"}</span>`;
  return html`
    <${Stats} of=${{
      Matrix: result.shape.map(count).join(" × "),
      Rank: result.rank,
      "Ones missed": count(result.false_negatives),
      "Ones added": count(result.false_positives),
    }} />
    <div class="columns">
      <${Card} title="Ordered by factor" aside=${["covered", "missed", "added"].map((kind) => html`<span class="swatch ${kind}">${kind}</span>`)}>
        ${picture.value && html`<img class="matrix" src=${picture.value} alt="The matrix, with rows and columns ordered by factor" />`}
      <//>
      <div class="stack">
        <${Card} title="Error" aside=${count(result.error)}>${chart}<//>
        <${Card} title="Exceptions" aside=${result.error > SHOWN && (isListable ? `the first ${SHOWN}; the downloads have all` : "see the downloads")}>
          ${result.error === 0 && html`<p class="muted">The factors give every cell.</p>`}
          ${wrong.value?.length > 0 &&
          html`<div class="short"><${Table} headings=${["Row", "Column", "The factors"]}
            rows=${wrong.value.slice(0, SHOWN).map(([row, column, one]) => [label("row")(row), label("column")(column), one ? "miss a one" : "add a one"])} /></div>`}
        <//>
      </div>
    </div>
    <${Card} title="Factors">
      <${Table} headings=${["Factor", "Rows", "Columns"]}
        rows=${result.factors.map((factor, index) => [index + 1, some(factor.rows, "row"), some(factor.columns, "column")])} />
    <//>`;
}
