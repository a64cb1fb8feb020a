import { call, fresh, get, inDataset, saw } from "../api.js";
import { Chart } from "../chart.js";
import { useAction, useJob, useLoad } from "../hooks.js";
import { Alert, Card, Empty, Field, Heading, Running, Scoring, Select, Table, count, fieldsOf, fixed, scoring } from "../ui.js";
import { html } from "../vendor/preact-htm.js";

const LAMBDAS = Array.from({ length: 21 }, (_, step) => step / 20);
// The dataset's defaults, then every other algorithm with its own, then the trending list.
async function rivals() {
  const { algorithms } = await get("algorithms");
  const others = algorithms.filter(({ name }) => !["bhc", "again"].includes(name)).map(({ name }) => ({ algorithm: name }));
  return [{}, ...others, { algorithm: "popular", recent: true }];
}

export function Evaluate({ name }) {
  const run = useJob();
  const start = (event) => {
    event.preventDefault();
    const { split, limit } = fieldsOf(event.target);
    run.start(rivals().then((others) => {
      const candidates = [...LAMBDAS.map((lambda) => ({ lambda })), ...others];
      return call("POST", inDataset(name, "evaluations"), { json: { candidates, split: split || null, limit: Number(limit) } });
    }));
  };
  return html`
    <${Heading} title="Evaluate" hint="Hold out a tenth of the links, and see which scoring finds them again.">
      <form class="row bottom" onSubmit=${start}>
        <${Select} label="Split" name="split" options=${[["", "Automatic"], ["replay", "Replay"], ["last", "Each user's last link"], ["time", "By time"], ["random", "At random"]]} />
        <${Field} label="List length"><input name="limit" type="number" min="1" max="1000" defaultValue="10" required /><//>
        <button class="primary" disabled=${run.busy}>Evaluate</button>
      </form>
    <//>
    <${Alert} error=${run.error} />
    ${run.busy && html`<${Card}><${Running} run=${run} label="Scoring candidates" /><//>`}
    ${run.result && html`<${Results} name=${name} ...${run.result} />`}
    ${!run.busy && !run.result &&
    html`<${Card}><${Empty} title="No single λ suits every dataset">
      Run an evaluation to draw accuracy, diversity and popularity against λ for ${name}. It changes nothing.
    <//><//>`}`;
}

function Results({ name, results, split, users, sampled, probe_links, limit }) {
  const dataset = useLoad(() => get(inDataset(name), fresh(name)), []);
  const [act, failure] = useAction();
  const sweep = results.slice(0, LAMBDAS.length);
  const byAccuracy = (a, b) => b.ndcg - a.ndcg;
  const compared = [sweep.toSorted(byAccuracy)[0], ...results.slice(LAMBDAS.length)];
  const distinct = [...new Map(compared.map((result) => [scoring(result.candidate), result])).values()].sort(byAccuracy);
  const adopt = (defaults) =>
    act(async () => {
      saw(name, await call("PATCH", inDataset(name), { json: { defaults } }));
      dataset.reload();
    });
  const curve = (title, aside, measures) => html`
    <${Card} title=${title} aside=${aside}>
      <${Chart} x=${LAMBDAS} xLabel="λ of bhc"
        series=${Object.fromEntries(Object.entries(measures).map(([label, field]) => [label, sweep.map((r) => r[field])]))} />
    <//>`;
  const rows = distinct.map(({ candidate, ...m }) => [
    html`<${Scoring} of=${candidate} />`,
    ...[m.ndcg, m.recall, m.ranking_score, m.hamming_diversity, m.coverage].map((value) => fixed(value)),
    count(Math.round(m.mean_degree)),
    dataset.value && scoring(dataset.value.defaults) === scoring(candidate)
      ? html`<span class="badge succeeded">Default</span>`
      : html`<button class="small" aria-label="Adopt ${scoring(candidate)}" onClick=${adopt(candidate)}>Adopt</button>`,
  ]);
  return html`
    <div class="columns three">
      ${curve("Accuracy", "higher is better", { NDCG: "ndcg", Recall: "recall" })}
      ${curve("Diversity", "how lists differ", { Diversity: "hamming_diversity", Coverage: "coverage" })}
      ${curve("Popularity", "of listed items", { "Mean degree": "mean_degree" })}
    </div>
    <${Alert} error=${failure} />
    <${Card} title="Algorithms" aside="top ${limit} for ${sampled ? "a sample of " : ""}${count(users)} users · ${split} split · ${count(probe_links)} links held out">
      <${Table} headings=${["Scoring", "#NDCG", "#Recall", "#Ranking score", "#Diversity", "#Coverage", "#Mean degree", "#"]} rows=${rows} />
      <p class="muted">Adopting a scoring turns automatic tuning off.</p>
    <//>`;
}
