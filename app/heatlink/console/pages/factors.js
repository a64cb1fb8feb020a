// One factorization: its search, and then its result.

import { blobUrl, call, download, get } from "../api.js";
import { Chart } from "../chart.js";
import { Field } from "../forms.js";
import { useAction, useLoad } from "../hooks.js";
import { Running, useRun } from "../runs.js";
import { Alert, Card, Heading, More, Stats, Table, link } from "../ui.js";
import { html, useEffect, useState } from "../vendor/preact-htm.js";
import { count, counted, percent } from "../words.js";

export const GOALS = { "": "Fewest errors", exact: "No errors, fewest factors", safe: "Never add a one" };
const ENDINGS = {
  stalled: "The search ended when it found nothing better", time_limit: "The search used all its time",
  generations: "The search made all its generations", target_error: "The search reached its target",
  optimal: "No fewer factors will do", cancelled: "The search was cancelled, and these are its best factors",
};
const PAGE = 100, FEW_NAMES = 12;

export function goalOf({ dataset, options }) {
  const { lossless, allow_false_positives, rank, max_factors_per_row, max_columns_per_factor, fixed_factors } = options;
  const goal = lossless ? "exact" : allow_false_positives === false ? "safe" : "";
  return [
    dataset && !goal ? "Groups of items that the same users have" : GOALS[goal],
    rank && `at most ${counted(rank, "factor")}`,
    max_factors_per_row && `at most ${counted(max_factors_per_row, "factor")} for a row`,
    max_columns_per_factor && `at most ${counted(max_columns_per_factor, "column")} in a factor`,
    fixed_factors?.length && `${counted(fixed_factors.length, "factor")} kept`,
  ].filter(Boolean).join(" · ");
}

export function Factorization({ name, id }) {
  const run = useRun(id), { job, result } = run, action = useAction();
  const [points, setPoints] = useState([]);
  useEffect(() => void (job && "error" in job.progress && setPoints([...points, job.progress])), [job?.progress.seconds]);
  const history = result?.history ? [...result.history, { ...result.history.at(-1), seconds: result.seconds }] : points;
  const [measure, field] = job?.options.lossless ? ["Factors", "rank"] : ["Error", "error"];
  const chart = history.length > 0 && html`
    <${Chart} x=${history.map((point) => point.seconds)} xLabel="Seconds" stepped series=${{ [measure]: history.map((point) => point[field]) }} />`;
  const save = (label, query, file) => html`<button onClick=${action.run(() => download(`jobs/${id}/result`, query, file))}>${label}</button>`;
  return html`
    <${Heading} title=${!job ? "Factorization" : job.dataset ? `Taste groups in ${job.dataset}` : (job.file ?? "Factorization")} hint=${job && goalOf(job)}>
      ${result?.factors && [
        save("Workbook", { format: "xlsx" }, "factors.xlsx"),
        save("W as CSV", { format: "csv", part: "row_factors" }, "row_factors.csv"),
        save("H as CSV", { format: "csv", part: "column_factors" }, "column_factors.csv"),
        result.unknown_cells > 0 && save("Predictions", { format: "csv", part: "predictions" }, "predictions.csv"),
        save("npz", { format: "npz" }, "factors.npz"),
      ]}
      <a class="button primary" href=${link("factorize", name)}>Back to the form</a>
    <//>
    <${Alert} of=${[action, run]} />
    ${run.busy && html`<${Card} title=${measure} aside="cancelling keeps the best factors so far"><${Running} run=${run} label="Searching" />${chart}<//>`}
    ${job?.status === "cancelled" && !result && html`<p class="warning">It was cancelled before it had any factors.</p>`}
    ${result?.factors && html`<${Result} id=${id} result=${result}><${Card} title="${measure} over time">${chart}<//><//>`}`;
}

function Result({ id, result, children }) {
  const { rank, rank_lower_bound: least, rank_curve: curve, unknown_cells: unknown } = result;
  const picture = useLoad(() => blobUrl(`jobs/${id}/result`, { format: "png" }), []);
  const label = (side) => (index) => result[`${side}_titles`]?.[index] ?? result[`${side}_labels`]?.[index] ?? `${side} ${index + 1}`;
  return html`
    <${Stats} of=${{
      Matrix: result.shape.map(count).join(" × "), Factors: count(rank),
      "Ones missed": count(result.false_negatives), "Ones added": count(result.false_positives),
    }} />
    <p>
      ${ENDINGS[result.stopped_by]}.
      ${least != null && least < rank && ` An exact result needs at least ${counted(least, "factor")}, so this one has at most ${count(rank - least)} too many.`}
      ${curve && ` It chose ${counted(rank, "factor")}, which give the shortest description.`}
      ${unknown > 0 && ` ${counted(unknown, "cell")} ${unknown === 1 ? "is" : "are"} unknown, and left out of the errors.`}
      <span class="muted">${result.read_as && ` Read as ${result.read_as}.`} Seed ${result.seed}, ${counted(result.generations, "generation")}.</span>
    </p>
    <${Summary} id=${id} />
    <div class="columns top">
      <${Assign} id=${id} result=${result} />
      <${Exceptions} id=${id} error=${result.error} label=${label} />
      <${Card} title="Ordered by factor" aside=${["covered", "missed", "added", ...(unknown ? ["unknown"] : [])].map((kind) => html`<span class="swatch ${kind}">${kind}</span>`)}>
        ${picture.value && html`<img class="matrix" src=${picture.value} alt="The matrix, with rows and columns ordered by factor" />`}
      <//>
      <div class="stack">
        ${curve && html`<${Card} title="Choosing the rank" aside="lowest at ${rank}">
          <${Chart} x=${curve.map((point) => point.rank)} xLabel="Rank" series=${{ "Bits to describe": curve.map((point) => point.description_length) }} />
        <//>`}
        ${children}
      </div>
    </div>`;
}

function Names({ of }) {
  const [isOpen, setOpen] = useState(false), isCut = !isOpen && of.length > FEW_NAMES;
  return html`<b>${count(of.length)}</b>${(isCut ? of.slice(0, FEW_NAMES) : of).join("; ")}
    ${isCut && html` <button class="plain more" onClick=${() => setOpen(true)}>and ${count(of.length - FEW_NAMES)} more</button>`}`;
}

function Summary({ id }) {
  const loaded = useLoad(() => get(`jobs/${id}/result`, { part: "summary" }), []);
  const rows = loaded.value?.summary.map((each) => [
    each.factor + 1, html`<${Names} of=${each.columns} />`, html`<span class="muted"><${Names} of=${each.rows} /></span>`, percent(each.share), percent(each.unique_share),
  ]);
  return html`
    <${Card} title="Factors" aside="each is some columns that some rows share">
      <${Alert} of=${loaded} />
      ${rows?.length === 0 && html`<p class="muted">No group stands out. Give a rank to get some anyway.</p>`}
      ${rows?.length > 0 && html`<${Table} stacked headings=${["Factor", "Columns", "Members", "#Ones covered", "#By it alone"]} rows=${rows} />`}
    <//>`;
}

function Exceptions({ id, error, label }) {
  const [shown, setShown] = useState(PAGE), isListable = error <= 500_000;
  const wrong = useLoad(async () => (isListable ? (await get(`jobs/${id}/result`, { part: "errors" })).errors : []), []);
  const rows = wrong.value?.slice(0, shown).map(([row, column, one]) => [label("row")(row), label("column")(column), one ? "miss a one" : "add a one"]);
  return html`
    <${Card} title="Exceptions" aside=${counted(error, "cell")}>
      <${Alert} of=${wrong} />
      ${error === 0 && html`<p class="muted">The factors give every cell.</p>`}
      ${!isListable && html`<p class="muted">They are too many to list. The downloads have them.</p>`}
      ${rows?.length > 0 && html`<div class="short"><${Table} headings=${["Row", "Column", "The factors"]} rows=${rows} /></div>`}
      <${More} shown=${shown} of=${wrong.value?.length} onClick=${() => setShown(shown + 10 * PAGE)} />
    <//>`;
}

function Assign({ id, result }) {
  const [text, setText] = useState(""), [found, setFound] = useState(), action = useAction();
  const { column_labels: labels, column_titles: titles } = result;
  const indexOf = (name) => (labels?.includes(name) ? name : labels ? (titles?.includes(name) ? titles.indexOf(name) : name) : /^\d+$/.test(name) && name > 0 ? name - 1 : name);
  const nameOf = (column) => (typeof column === "number" ? column + 1 : (titles?.[labels.indexOf(column)] ?? column));
  const assign = action.run(async () => {
    setFound();
    const names = text.split("\n").flatMap((line) => ([labels, titles].some((known) => known?.includes(line.trim())) ? line : line.split(/[,;]/)));
    const row = names.map((name) => name.trim()).filter(Boolean).map(indexOf);
    setFound((await call("POST", `jobs/${id}/assign`, { json: { rows: [row] } })).rows[0]);
  });
  const listed = (values) => values.join(", ") || "none";
  return html`
    <form onSubmit=${assign}><${Card} title="Assign a new row" aside="such as a new hire">
      <${Field} label=${labels ? "Its columns, by name" : "Its columns, by number from 1"} lines="2" required value=${text} onValue=${setText}
        placeholder=${(labels ?? [1, 2]).slice(0, 2).join(", ")} />
      <div class="row"><button disabled=${action.busy}>Assign</button></div>
      <${Alert} of=${action} />
      ${found && html`<div class="success" role="status">
        <p>Factors: ${listed(found.factors.map((index) => index + 1))}</p>
        <p>Not covered: ${listed(found.missed.map(nameOf))}</p>
        <p>Added: ${listed(found.added.map(nameOf))}</p>
      </div>`}
    <//></form>`;
}
