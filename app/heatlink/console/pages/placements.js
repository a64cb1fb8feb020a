import { call, fresh, getAll, inDataset, read, write } from "../api.js";
import { Chart } from "../chart.js";
import { Ask, Field, NUMBER } from "../forms.js";
import { useAction, useKept, useLoad, useSettled } from "../hooks.js";
import { Alert, Card, Heading, Ranked, Table, Write, go, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { count, counted, moment, percent, shown } from "../words.js";
import { Rules, finished, hasGaps, namedFields } from "./rules.js";

const CONTROL = "control";
const BLANK = { options: {}, variants: {} };
const mapped = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const asSent = ({ options, variants }) => ({
  options: finished(options),
  variants: mapped(variants, (each) => ({ share: each.percent == null ? each.share : each.percent / 100, options: finished(each.options) })),
});

export function Placements({ name, detail }) {
  const all = useLoad(() => getAll(inDataset(name, "placements"), "placements", fresh(name)), [detail]);
  const names = all.value?.map((each) => each.name) ?? [];
  const chosen = detail ?? names.find((each) => !["default", "similar"].includes(each)) ?? "default";
  return html`
    <${Heading} title="Placements" hint="A page's rules, saved under a name, and how often its lists lead to a link.">
      <${Ask} label="New placement" button="Start" Button=${Write} onAnswer=${(text) => go("placements", name, text)} />
    <//>
    <${Alert} of=${all} />
    <nav class="tabs" aria-label="Placements">
      ${[...new Set([...names, chosen])].map((each) => html`<a href=${link("placements", name, each)} aria-current=${each === chosen ? "page" : null}>${each}</a>`)}
    </nav>
    ${all.value && html`<${Placement} key=${chosen} name=${name} placement=${chosen} saved=${all.value.find((each) => each.name === chosen)} onSaved=${all.reload} />`}`;
}

function Placement({ name, placement, saved, onSaved }) {
  const [draft, setDraft] = useKept(`placement/${name}/${placement}`);
  const [wanted, setVariant] = useState(CONTROL), [isDoomed, setDoomed] = useState(false), action = useAction();
  const sample = useLoad(() => read(name, ["items"], { limit: 200 }), []);
  const { options, variants } = draft ?? saved ?? BLANK, variant = Object.hasOwn(variants, wanted) ? wanted : CONTROL;
  const body = asSent({ options, variants }), own = variants[variant];
  const setOwn = (changes) => setDraft({ options, variants: { ...variants, [variant]: { ...own, ...changes } } });
  const restarts = saved && JSON.stringify(body.variants) !== JSON.stringify(asSent(saved).variants);

  const addVariant = () => {
    const next = [..."bcdefghijklmnopqrstu"].find((letter) => !(letter in variants));
    const left = 1 - Object.values(body.variants).reduce((sum, each) => sum + each.share, 0);
    setDraft({ options, variants: { ...variants, [next]: { percent: Math.floor(50 * left), options: {} } } });
    setVariant(next);
  };
  const dropVariant = () => setDraft({ options, variants: Object.fromEntries(Object.entries(variants).filter(([key]) => key !== variant)) });
  const save = action.run(async () => {
    if ([options, ...Object.values(variants).map((each) => each.options)].some(hasGaps)) throw new Error("A rule is not filled in. Finish it, or remove it.");
    await write(name, "PUT", ["placements", placement], body);
    onSaved();
    setDraft();
  });
  const remove = action.run(async () => (await write(name, "DELETE", ["placements", placement]), setDraft(), setDoomed(false), go("placements", name), onSaved()));
  const fields = ["category", ...new Set(sample.value?.items.flatMap((item) => Object.keys(item.attributes)))];
  return html`
    <div class="columns top">
      <form onSubmit=${save}><${Card} title="Rules" aside=${draft || !saved ? "not saved" : `placement=${placement}`}>
        <div class="row bottom">
          <${Field} label="Variant" choices=${[CONTROL, ...Object.keys(variants)].map((each) => [each, each])} value=${variant} onValue=${setVariant} />
          ${own && html`
            <${Field} label="Users, in %" ...${NUMBER} min="0" max="100" required value=${own.percent ?? Number((100 * own.share).toFixed(6))} onValue=${(percent) => setOwn({ percent })} />
            <button type="button" onClick=${dropVariant}>Remove ${variant}</button>`}
          <button type="button" onClick=${addVariant}>Add a variant</button>
        </div>
        ${own && html`<p class="muted">These add to the rules of control, which the other users get.</p>`}
        <${Rules} key=${variant} fields=${fields} options=${own?.options ?? options} onChange=${(next) => (own ? setOwn({ options: next }) : setDraft({ options: next, variants }))} />
        ${restarts && html`<p class="warning">The variants have changed, so saving starts the count anew.</p>`}
        <${Alert} of=${action} />
        <div class="row">
          <${Write} class="primary" disabled=${action.busy || (saved && !draft)}>Save<//>
          ${draft && html`<button type="button" onClick=${() => (setDraft(), action.clear())}>Discard changes</button>`}
          ${saved && (isDoomed
            ? html`<${Write} type="button" class="danger" onClick=${remove}>Delete ${placement}, which pages may use<//>`
            : html`<${Write} type="button" onClick=${() => setDoomed(true)}>Delete…<//>`)}
        </div>
      <//></form>
      <${Preview} name=${name} placement=${placement} body=${{ ...body, variant }} />
    </div>
    ${saved && html`<${Figures} key=${JSON.stringify(saved.variants)} name=${name} placement=${placement} />`}`;
}

function Preview({ name, placement, body }) {
  const first = useLoad(() => read(name, ["users"], { limit: 1 }), []);
  const [typed, setUser] = useState(), [item, setItem] = useState("");
  const user = typed ?? first.value?.users[0]?.id;
  const request = useSettled(JSON.stringify({ ...body, user: user || null, items: item ? [item] : null }));
  const list = useLoad(() => call("POST", inDataset(name, "placements", placement, "preview"), { json: JSON.parse(request) }), [request]);
  const named = new Set([body.options, body.variants[body.variant]?.options ?? {}].flatMap(namedFields));
  const note = ({ attributes, categories }) =>
    Object.entries({ ...attributes, category: categories }).filter(([key]) => named.has(key)).map(([key, value]) => `${key} ${shown(value)}`).join(" · ");
  return html`
    <${Card} title="Preview" aside="of ${body.variant}; it is not counted">
      <div class="fields narrow">
        <${Field} label="For the user" placeholder="nobody" value=${user} onValue=${setUser} />
        <${Field} label="On the page of the item" placeholder="none" value=${item} onValue=${setItem} />
      </div>
      <${Alert} of=${list} />
      ${list.value && html`<${Ranked} name=${name} items=${list.value.items} note=${note} />`}
    <//>`;
}

function Figures({ name, placement }) {
  const stats = useLoad(() => read(name, ["placements", placement, "stats"], { by_day: true }), [], 10);
  const { variants = [], days = [], since, anonymous } = stats.value ?? {};
  const signed = (value) => `${value < 0 ? "−" : "+"}${percent(Math.abs(value), 0)}`;
  const ranged = (value, [low, high], format) => html`${format(value)}<small>${format(low)} to ${format(high)}</small>`;
  const rows = variants.map((each) => [
    each.name, count(each.lists), count(each.users), count(each.conversions),
    each.lists ? ranged(each.rate, each.interval, percent) : "—",
    each.lift_interval ? ranged(each.lift, each.lift_interval, signed) : "—",
    each.name === CONTROL ? "" : !each.significant ? "No clear difference" : each.rate > variants[0].rate ? "Better than control" : "Worse than control",
  ]);
  const daily = (pick) => Object.fromEntries(variants.map((each, index) => [each.name, pick((value) => days.map((day) => (day.variants[index].lists ? value(day.variants[index]) : null)))]));
  return html`
    <${Card} title="Conversions" aside="with 95% intervals${since ? `, since ${moment(since)}` : ""}">
      <${Alert} of=${stats} />
      ${stats.value && (days.length
        ? html`
          <${Table} stacked headings=${["Variant", "#Lists", "#Users", "#Conversions", "#Rate", "#Lift", "Finding"]} rows=${rows} />
          ${variants.length > 1 && anonymous.lists > 0 && html`<p class="muted">Left out, for having no user: ${counted(anonymous.lists, "list")}.</p>`}
          ${days.length > 1
            ? html`<${Chart} days x=${days.map(({ day }) => Date.parse(day) / 1000)} xLabel="Day" format=${percent}
                series=${daily((line) => line((each) => each.rate))} ranges=${daily((line) => [0, 1].map((end) => line((each) => each.interval[end])))} />`
            : html`<p class="muted">From the second day on, a chart shows each day's rate.</p>`}`
        : html`<p class="muted">No list has been served yet. Ask for lists with <code>placement=${placement}</code>, and send each answer's <code>list_id</code> as the <code>via</code> of the links that it leads to.</p>`)}
    <//>`;
}
