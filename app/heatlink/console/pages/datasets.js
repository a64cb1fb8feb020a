import { call, download, forget, inDataset, read, write } from "../api.js";
import { Chart } from "../chart.js";
import { Ask, Field, NUMBER, number } from "../forms.js";
import { useAction, useCanWrite, useLoad } from "../hooks.js";
import { Alert, Card, Empty, Heading, Scoring, Stats, Table, Write, go, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { count, counted, moment } from "../words.js";
import { Importer } from "./importer.js";

export function Datasets({ name }) {
  const loaded = useLoad(() => read(name, []), [], 3), dataset = loaded.value;
  const action = useAction(), canWrite = useCanWrite();
  const create = (text) => action.run(async () => (go("datasets", (await call("PUT", inDataset(text))).name), loaded.reload()))();
  const configure = (json) => action.run(() => write(name, "PATCH", [], json).finally(loaded.reload))();
  const save = (table) => action.run(() => download(inDataset(name, "export"), { table }, `${name}-${table}.csv`));
  return html`
    <${Heading} title=${name} hint="Every link counts as soon as it is stored. There is nothing to train.">
      <${Ask} label="New dataset's name" button="Create" Button=${Write} onAnswer=${create} />
    <//>
    ${loaded.error?.status === 404
      ? html`<${Card}><${Empty} title="There is no such dataset">Choose another, or create one.<//><//>`
      : html`<${Alert} of=${loaded} />`}
    <${Alert} of=${action} />
    ${dataset?.links === 0 &&
    html`<${Card}><${Empty} title="This dataset has no links yet">
      <p>${dataset.items > 0 && `It has ${counted(dataset.items, "item")}. `}Drop an order export or a ratings file below, or post links as they happen:</p>
      <pre>curl ${new URL(`v1/datasets/${name}/links`, location.href).href} \\${"\n"}  --json '{"links": [{"user": "u1", "item": "teapot"}]}'</pre>
    <//><//>`}
    ${dataset?.links > 0 &&
    html`
      <${Stats} of=${{ Users: count(dataset.users), Items: count(dataset.items), Links: count(dataset.links), Version: count(dataset.version) }} />
      <div class="columns">
        <${Degrees} name=${name} links=${dataset.links} />
        <${Card} title="Default scoring">
          <div class="figure"><${Scoring} of=${dataset.defaults} /></div>
          <p>${why(dataset)}</p>
          ${dataset.tuning && html`<p class="muted">${moment(dataset.tuning.at)}, at ${counted(dataset.tuning.links, "link")}</p>`}
          <div class="muted">Similar items and baskets: <${Scoring} of=${dataset.similar_defaults} /></div>
          <label class="row">
            <input type="checkbox" checked=${dataset.auto_tune} disabled=${!canWrite} onChange=${({ target }) => configure({ auto_tune: target.checked })} />
            Tune as the dataset changes
          </label>
          <div class="row">
            <a class="button primary" href=${link("explore", name)}>Explore lists</a>
            <button onClick=${save("links")}>Export links</button>
            <button onClick=${save("items")}>Export items</button>
          </div>
        <//>
      </div>`}
    ${dataset && html`
      <${Importer} key="importer" name=${name} kinds=${dataset.kinds} onImported=${loaded.reload} />
      <div class="columns" key="settings">
        <${Kinds} kinds=${dataset.kinds} configure=${configure} />
        <${Deletion} dataset=${dataset} />
      </div>`}`;
}

function why({ tuning, auto_tune }) {
  if (tuning) return tuning.reason;
  return auto_tune ? "Not tuned yet. With 2,000 links or more, a tuning is queued; see Jobs." : "Set by hand.";
}

function Degrees({ name, links }) {
  const { value } = useLoad(() => read(name, ["degrees"]), [links]);
  const bins = value && (value.users.length > value.items.length ? value.users : value.items);
  const counts = (side) => bins.map((_, index) => side[index]?.count || null);
  return html`
    <${Card} title="Degree distribution" aside="how many have this many links">
      ${bins?.length > 0 &&
      html`<${Chart} x=${bins.map((bin) => bin.degree)} xLabel="Degree" logX logY
        series=${{ Users: counts(value.users), Items: counts(value.items) }} />`}
    <//>`;
}

function Kinds({ kinds, configure }) {
  const [kind, setKind] = useState(""), [weight, setWeight] = useState("1"), [relist, setRelist] = useState("");
  const declare = (event) => (event.preventDefault(), configure({ kinds: { [kind]: { weight: number(weight), relist: Boolean(relist) } } }));
  const rows = Object.entries(kinds).map(([name, each]) => [name, each.weight, each.relist ? "May be listed" : "Is left out"]);
  return html`
    <${Card} title="Kinds of link" aside="such as view and purchase">
      ${rows.length > 0 && html`<${Table} headings=${["Kind", "#Weight", "The item"]} rows=${rows} />`}
      <form class="fields narrow" onSubmit=${declare}>
        <${Field} label="Kind" required value=${kind} onValue=${setKind} />
        <${Field} label="Weight" required ...${NUMBER} value=${weight} onValue=${setWeight} />
        <${Field} label="The item" choices=${{ "": "Is left out", yes: "May be listed" }} value=${relist} onValue=${setRelist} />
        <${Write}>Declare<//>
      </form>
    <//>`;
}

function Deletion({ dataset: { name, links, items } }) {
  const [typed, setTyped] = useState(), action = useAction();
  const remove = action.run(async () => {
    await call("DELETE", inDataset(name));
    forget(name);
    location.replace("#/");
    location.reload();
  });
  return html`
    <${Card} title="Delete this dataset">
      <p class="muted">Its ${counted(links, "link")} and ${counted(items, "item")} go for good, with its placements and jobs.</p>
      ${typed == null
        ? html`<div class="row"><${Write} onClick=${() => setTyped("")}>Delete ${name}…<//></div>`
        : html`<form class="row bottom" onSubmit=${remove}>
            <${Field} label="Type ${name} to confirm" value=${typed} onValue=${setTyped} />
            <${Write} class="danger" disabled=${typed !== name || action.busy}>Delete for good<//>
            <button type="button" onClick=${() => setTyped()}>Keep it</button>
          </form>`}
      <${Alert} of=${action} />
    <//>`;
}
