import { fresh, getAll, inDataset, read, write } from "../api.js";
import { Field } from "../forms.js";
import { useAction, useKept, useLoad, useSettled } from "../hooks.js";
import { Alert, Card, Empty, Heading, More, Ranked, Table, Write, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { count, counted, shown } from "../words.js";

const PAGE = 50;

export const Items = ({ name, detail }) => (detail ? html`<${Item} key=${detail} name=${name} id=${detail} />` : html`<${Search} name=${name} />`);

function Search({ name }) {
  const [typed, setTyped] = useKept(`items/${name}`, ""), q = useSettled(typed), [most, setMost] = useState(PAGE);
  const found = useLoad(() => getAll(inDataset(name, "items"), "items", { q, ...fresh(name) }, most), [q, most]);
  const rows = found.value?.map((item) => [
    html`<a href=${link("items", name, item.id)}>${item.title ?? item.id}</a>${item.hidden && html` <span class="badge">hidden</span>`}`,
    item.id, item.categories.join(", "), count(item.degree),
  ]);
  return html`
    <${Heading} title="Items" hint="The catalogue. Open an item for its similar items and its audience.">
      <${Field} label="Find an item" type="search" placeholder="title or id" value=${typed} onValue=${setTyped} />
    <//>
    <${Alert} of=${found} />
    ${rows && html`<${Card}>
      ${rows.length ? html`<${Table} stacked headings=${["Item", "Id", "Categories", "#Links"]} rows=${rows} />` : html`<${Empty} title=${q ? "No item matches" : "No items yet"} />`}
      <${More} shown=${0} of=${found.value.isCut} onClick=${() => setMost(most + PAGE)} />
    <//>`}`;
}

function Item({ name, id }) {
  const loaded = useLoad(() => read(name, ["items", id]), []), item = loaded.value, action = useAction();
  const audience = useLoad(() => read(name, ["items", id, "audience"]), []);
  const toggle = action.run(() => write(name, "POST", ["items"], { items: [{ id, hidden: !item.hidden }] }).then(loaded.reload));
  const fields = item && [["Id", id], ["Categories", item.categories.join(", ") || "—"], ...Object.entries(item.attributes).map(([key, value]) => [key, shown(value)])];
  return html`
    <${Heading} title=${item?.title ?? id} hint=${item && `${counted(item.degree, "link")}. ${item.hidden ? "Hidden: it is in no list." : ""}`}>
      <a class="button" href=${link("items", name)}>All items</a>
      ${item && html`<${Write} disabled=${action.busy} onClick=${toggle}>${item.hidden ? "Show in lists" : "Hide from lists"}<//>`}
    <//>
    <${Alert} of=${[action, loaded]} />
    ${item && html`
      <div class="columns">
        <${Neighbours} name=${name} id=${id} route="similar" title="Similar" aside="what its users also have" />
        <${Neighbours} name=${name} id=${id} route="together" title="Together" aside="in the same visit or order" />
        <${Card} title="Fields"><${Table} headings=${["Field", "Value"]} rows=${fields} /><//>
        <${Card} title="Audience" aside="who lacks it, and would rank it highest">
          <${Alert} of=${audience} />
          ${audience.value?.users.length === 0 && html`<p class="muted">Nobody has anything like it yet.</p>`}
          <div class="row">${audience.value?.users.map((user) => html`<a class="button small" href=${link("explore", name, user.id)}>${user.id}</a>`)}</div>
        <//>
      </div>`}`;
}

function Neighbours({ name, id, route, title, aside }) {
  const list = useLoad(() => read(name, ["items", id, route], { limit: 8 }), []);
  return html`<${Card} title=${title} aside=${aside}><${Alert} of=${list} />${list.value && html`<${Ranked} name=${name} items=${list.value.items} />`}<//>`;
}
