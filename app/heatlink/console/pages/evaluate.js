import { get, inDataset, read, submit, write } from "../api.js";
import { Chart } from "../chart.js";
import { Field, WHOLE, number, useDraft } from "../forms.js";
import { useAction, useLoad } from "../hooks.js";
import { Running, useRun } from "../runs.js";
import { Alert, Card, Empty, Heading, Scoring, Table, Write, go } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { CHOICES, count, counted, moment, percent, scoring } from "../words.js";

const LAMBDAS = Array.from({ length: 21 }, (_, step) => step / 20);
const TRENDING = { algorithm: "popular", recent: true };
const MIN_USERS = 30;

/** The default, the trending list, the default along λ, and then the other algorithms. */
async function candidates(name) {
  const [{ defaults }, { algorithms }] = await Promise.all([read(name, []), get("algorithms")]);
  const swept = defaults.lambda == null ? {} : defaults;
  const others = algorithms.filter((each) => !["again", "together"].includes(each.name)).map((each) => ({ algorithm: each.name }));
  return [{}, TRENDING, ...LAMBDAS.map((lambda) => ({ ...swept, lambda })), ...others];
}

export function Evaluate({ name, detail }) {
  const draft = useDraft(`evaluate/${name}`, { limit: "10" }), starting = useAction();
  const latest = useLoad(() => get("jobs", { dataset: name, kind: "evaluation", limit: 1 }), [detail]);
  const id = detail ?? latest.value?.jobs[0]?.id, run = useRun(id);
  const start = starting.run(async () => {
    const json = { candidates: await candidates(name), split: draft.values.split || null, limit: number(draft.values.limit) };
    go("evaluate", name, (await submit(inDataset(name, "evaluations"), { json })).id);
  });
  return html`
    <${Heading} title="Evaluate" hint="Hold out a tenth of the links, and see which scoring finds them again.">
      <form class="row bottom" onSubmit=${start}>
        <${Field} ...${draft.field("split")} />
        <${Field} ...${draft.field("limit")} ...${WHOLE} max="1000" required />
        <${Write} class="primary" disabled=${run.busy || starting.busy}>Evaluate<//>
      </form>
    <//>
    <${Alert} of=${[starting, run, latest]} />
    ${(run.busy || starting.busy) && html`<${Card}><${Running} run=${run} sending=${starting.busy} label="Scoring candidates" /><//>`}
    ${run.result?.results && html`<${Results} key=${id} name=${name} job=${run.job} result=${run.result} />`}
    ${run.job?.status === "cancelled" && html`<p class="warning">This evaluation was cancelled.</p>`}
    ${!id && latest.value && !starting.busy &&
    html`<${Card}><${Empty} title="How good are the lists of ${name}?">
      An evaluation compares its default with the trending list, and with other settings. It changes nothing.
    <//><//>`}`;
}

function Results({ name, job, result }) {
  const dataset = useLoad(() => read(name, []), []), action = useAction();
  const { results, users } = result, asked = job.options.candidates ?? [{}];
  const isTelling = users >= MIN_USERS;
  const usual = results[asked.findIndex((each) => !Object.keys(each).length)];
  const trending = results.find(({ candidate }) => scoring(candidate) === scoring(TRENDING));
  const line = results.slice(2, 2 + LAMBDAS.length), hasLine = line.map((each) => each.candidate.lambda).join() === LAMBDAS.join();
  const byAccuracy = (a, b) => b.ndcg - a.ndcg;
  const listed = results.filter((each) => !hasLine || !line.includes(each) || each === line.toSorted(byAccuracy)[0]);
  const distinct = [...new Map(listed.map((each) => [scoring(each.candidate), each])).values()].sort(byAccuracy);

  const adopt = (candidate) =>
    dataset.value && scoring(dataset.value.defaults) === scoring(candidate)
      ? html`<span class="badge succeeded">Default</span>`
      : isTelling && html`<${Write} class="small" aria-label="Adopt ${scoring(candidate)}"
          onClick=${action.run(() => write(name, "PATCH", [], { defaults: candidate }).then(dataset.reload))}>Adopt<//>`;
  const rows = distinct.map(({ candidate, ...m }) => [
    html`<${Scoring} of=${candidate} />`,
    ...[m.ndcg, m.recall, m.ranking_score, m.hamming_diversity, m.coverage].map((value) => value.toFixed(3)),
    count(Math.round(m.mean_degree)), adopt(candidate),
  ]);
  const basis = `${CHOICES.split[result.split] ?? "A fixed test set"}, with ${counted(result.probe_links, "link")} held out and ${result.sampled ? "a sample of " : ""}${counted(users, "user")}`;
  return html`
    <${Card} title="In short" aside=${moment(job.finished_at)}>
      ${!isTelling && html`<p class="warning">Only ${counted(users, "user")} could be scored, which is too few to choose by.</p>`}
      ${usual && trending && html`<${Verdict} usual=${usual} trending=${trending} limit=${result.limit} />`}
      <p class="muted">${basis}.</p>
    <//>
    <${Alert} of=${[action, dataset]} />
    ${hasLine && html`<${Curves} line=${line} adopt=${adopt} best=${line.indexOf(line.toSorted(byAccuracy)[0])} />`}
    <${Card} title="Algorithms" aside="best first; adopting one turns automatic tuning off">
      <${Table} stacked headings=${["Scoring", "#NDCG", "#Recall", "#Ranking score (lower is better)", "#Diversity", "#Coverage", "#Mean degree", "#"]} rows=${rows} />
    <//>`;
}

function Verdict({ usual, trending, limit }) {
  const ratio = usual.recall / trending.recall;
  const words = !trending.recall ? (usual.recall ? "finds what the trending list misses" : "and the trending list both find nothing")
    : ratio > 1.05 ? `finds ${ratio.toFixed(1)} times as much as the trending list`
    : ratio < 0.95 ? "finds less than the trending list" : "does about as well as the trending list";
  return html`
    <p class="figure">The default ${words}.</p>
    <p>Its lists of ${limit} held ${percent(usual.recall)} of what people went on to choose. Showing everybody what is popular now held ${percent(trending.recall)}.
      The default shows ${percent(usual.coverage, 0)} of the catalogue, and the trending list ${percent(trending.coverage, 0)}.</p>`;
}

function Curves({ line, best, adopt }) {
  const [picked, setPicked] = useState(best), point = line[picked];
  const curve = (title, aside, measures) => html`
    <${Card} title=${title} aside=${aside}>
      <${Chart} x=${LAMBDAS} xLabel="λ of ${point.candidate.algorithm}" onPick=${setPicked}
        series=${Object.fromEntries(Object.entries(measures).map(([label, field]) => [label, line.map((each) => each[field])]))} />
    <//>`;
  return html`
    <div class="columns three">
      ${curve("Accuracy", "higher is better", { NDCG: "ndcg", Recall: "recall" })}
      ${curve("Diversity", "how lists differ", { Diversity: "hamming_diversity", Coverage: "coverage" })}
      ${curve("Popularity", "of listed items", { "Mean degree": "mean_degree" })}
    </div>
    <${Card} title="The chosen point" aside="click a curve, or move the slider">
      <div class="slider">
        <input type="range" aria-label="λ" min="0" max=${LAMBDAS.length - 1} value=${picked} onInput=${({ target }) => setPicked(Number(target.value))} />
        ${adopt(point.candidate)}
      </div>
      <p>At λ = ${point.candidate.lambda}, NDCG is ${point.ndcg.toFixed(3)} and recall ${percent(point.recall)}, and the lists show ${percent(point.coverage, 0)} of the catalogue.</p>
    <//>`;
}
