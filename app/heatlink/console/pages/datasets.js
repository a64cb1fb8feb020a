import { call, download, fresh, get, inDataset, saw } from "../api.js";
import { Chart } from "../chart.js";
import { useAction, useLoad } from "../hooks.js";
import { Alert, Card, Empty, Heading, Scoring, Stats, count, fieldsOf, link, moment } from "../ui.js";
import { html } from "../vendor/preact-htm.js";
import { Importer } from "./importer.js";

export function Datasets({ name }) {
  const { value: dataset, error, reload } = useLoad(() => get(inDataset(name), fresh(name)), [], 3);
  const [act, failure] = useAction();
  const create = act(async ({ target }) => {
    const made = await call("PUT", inDataset(fieldsOf(target).name));
    location.hash = link("datasets", made.name);
  });
  const setAutoTune = act(async ({ target }) => {
    saw(name, await call("PATCH", inDataset(name), { json: { auto_tune: target.checked } }));
    reload();
  });
  const save = (table) => act(() => download(inDataset(name, "export"), { table }, `${name}-${table}.csv`));
  return html`
    <${Heading} title=${name} hint="Every link counts as soon as it is stored. There is nothing to train.">
      <form class="row" onSubmit=${create}>
        <input name="name" required aria-label="New dataset's name" placeholder="new-dataset" size="14" />
        <button>Create</button>
      </form>
    <//>
    <${Alert} error=${failure ?? error} />
    ${dataset?.links === 0 &&
    html`<${Card}><${Empty} title="This dataset has no links yet">
      <p>Drop an order export or a ratings file below, or post links as they happen:</p>
      <pre>curl ${new URL(`v1/datasets/${name}/links`, location.href).href} \\${"\n"}  --json '{"links": [{"user": "u1", "item": "teapot"}]}'</pre>
    <//><//>`}
    ${dataset?.links > 0 &&
    html`
      <${Stats} of=${{
        Users: count(dataset.users),
        Items: count(dataset.items),
        Links: count(dataset.links),
        Version: count(dataset.version),
      }} />
      <div class="columns">
        <${Degrees} name=${name} links=${dataset.links} />
        <${Card} title="Default scoring">
          <p class="figure"><${Scoring} of=${dataset.defaults} /></p>
          <p>${why(dataset)}</p>
          ${dataset.tuning && html`<p class="muted">${moment(dataset.tuning.at)}, at ${count(dataset.tuning.links)} links</p>`}
          <p class="muted">Similar items and baskets: <${Scoring} of=${dataset.similar_defaults} /></p>
          <label class="row"><input type="checkbox" checked=${dataset.auto_tune} onChange=${setAutoTune} />Tune as the dataset changes</label>
          <div class="row">
            <a class="button primary" href=${link("explore", name)}>Explore lists</a>
            <button onClick=${save("links")}>Export links</button>
            <button onClick=${save("items")}>Export items</button>
          </div>
        <//>
      </div>`}
    ${dataset && html`<${Importer} key="importer" name=${name} onImported=${reload} />`}`;
}

function why({ tuning, auto_tune }) {
  if (tuning) return tuning.reason;
  return auto_tune ? "Not tuned yet. With 2,000 links or more, a tuning is queued; see Jobs." : "Set by hand.";
}

function Degrees({ name, links }) {
  const { value } = useLoad(() => get(inDataset(name, "degrees")), [links]);
  const bins = value && (value.users.length > value.items.length ? value.users : value.items);
  const counts = (side) => bins.map((_, index) => side[index]?.count || null);
  return html`
    <${Card} title="Degree distribution" aside="how many have this many links">
      ${bins &&
      html`<${Chart} x=${bins.map((bin) => bin.degree)} xLabel="Degree" logX logY
        series=${{ Users: counts(value.users), Items: counts(value.items) }} />`}
    <//>`;
}
