import { given, inDataset, submit } from "../api.js";
import { Drop, Field, NUMBER, WHOLE, number, useDraft } from "../forms.js";
import { useAction, useCanWrite, useFile, useKept } from "../hooks.js";
import { Running } from "../runs.js";
import { Alert, Card, Heading, Write, go, link } from "../ui.js";
import { html } from "../vendor/preact-htm.js";
import { Factorization, GOALS } from "./factors.js";

const NUMBERS = ["rank", "time_limit", "false_positive_weight", "max_factors_per_row", "max_columns_per_factor"];
const OF_PAIRS = ["row_column", "column_column", "value_column", "item_separator"];

export const Factorize = ({ name, detail }) => (detail ? html`<${Factorization} key=${detail} name=${name} id=${detail} />` : html`<${Form} name=${name} />`);

function Form({ name }) {
  const [file, setFile] = useFile("matrix"), [last, setLast] = useKept("factorizing");
  const draft = useDraft("factorize"), starting = useAction();
  const { goal, fixed_factors = "", ...values } = draft.values;
  const unused = [...(goal === "exact" ? ["rank"] : []), ...(goal ? ["false_positive_weight"] : []), ...(values.layout === "pairs" ? [] : OF_PAIRS)];

  const start = starting.run(async ({ submitter }) => {
    const used = Object.fromEntries(Object.entries(values).filter(([option]) => !unused.includes(option)));
    const fixed = fixed_factors.split("\n").filter((line) => line.trim());
    const options = given({ ...Object.fromEntries(NUMBERS.map((option) => [option, number(used[option])])), lossless: goal === "exact", allow_false_positives: goal !== "safe" });
    const lists = fixed.map((line) => line.split(",").map((column) => column.trim()).filter(Boolean));
    const job = await (submitter?.value === "dataset"
      ? submit(inDataset(name, "factorizations"), { json: { ...options, fixed_factors: lists } })
      : submit("factorizations", { form: { ...used, ...options, fixed_factors: JSON.stringify(lists), file } }));
    setLast(job.id);
    go("factorize", name, job.id);
  });
  const field = (option, placeholder, more) => !unused.includes(option) && html`<${Field} key=${option} ...${draft.field(option)} placeholder=${placeholder} ...${more} />`;
  return html`
    <${Heading} title="Factorize" hint="Find the overlapping groups that explain a table of ones and zeros: roles, segments or tastes.">
      ${last && html`<a class="button" href=${link("factorize", name, last)}>Open the last run</a>`}
    <//>
    <form class="stack" onSubmit=${start}>
      <${Card} title="Matrix">
        <${Drop} file=${file} onFile=${setFile} disabled=${!useCanWrite()} label="Drop a matrix here, or choose a file"
          hint="CSV, TSV, xlsx, Parquet, JSON, ARFF, Matrix Market, FIMI, .cxt, .mat, .npy or .npz" />
        <div class="fields">
          ${field("layout")} ${field("header")} ${field("label_column", "name or position")} ${field("ignore_columns", "none")}
          ${OF_PAIRS.map((option) => field(option, option === "item_separator" ? "such as ;" : "name or position"))}
          ${field("blank")} ${field("threshold", "only 1", NUMBER)} ${field("sheet", "the only one")} ${field("encoding", "detect")}
        </div>
      <//>
      <${Card} title="Goal and limits">
        <div class="fields">
          <${Field} ...${draft.field("goal")} label="Goal" choices=${GOALS} />
          ${field("rank", "choose for me", WHOLE)} ${field("time_limit", "until it stalls", NUMBER)} ${field("false_positive_weight", "choose for me", NUMBER)}
          ${field("max_factors_per_row", "any number", WHOLE)} ${field("max_columns_per_factor", "any number", WHOLE)}
        </div>
        ${field("fixed_factors", "One on each line, as its columns with commas between", { lines: 2 })}
        <${Alert} of=${starting} />
        <${Running} run=${{}} sending=${starting.busy} label="Sending" />
        <div class="row">
          <${Write} class="primary" disabled=${!file || starting.busy}>Factorize the file<//>
          <${Write} value="dataset" disabled=${starting.busy}>Find taste groups in ${name}<//>
        </div>
      <//>
    </form>`;
}
