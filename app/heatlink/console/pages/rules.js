// Editing one set of list options, which are kept as the API spells them.

import { Field, NUMBER, WHOLE, number } from "../forms.js";
import { html } from "../vendor/preact-htm.js";
import { shown } from "../words.js";

const SIGNS = { "=": "is", "!=": "is not", "<": "is under", "<=": "is at most", ">": "is over", ">=": "is at least" };
const EDITED = ["where", "boost", "max_per", "pin", "limit", "explore", "lambda"];

/** For each repeatable option: its new row, its parts, and the pattern that finds them. */
const LISTS = {
  where: { noun: "filter", blank: "=", pattern: /^([^=!<>]*)(!=|<=|>=|=|<|>)(.*)$/s, write: (parts) => parts.join("") },
  boost: { noun: "boost", blank: "=:1.5", pattern: /^([^=!<>]*)(!=|<=|>=|=|<|>)(.*):([^:]*)$/s, write: ([field, sign, value, factor]) => `${field}${sign}${value}:${factor}` },
  max_per: { noun: "quota", blank: ":2", pattern: /^(.*):([^:]*)$/s, write: (parts) => parts.join(":") },
  pin: { noun: "pin", blank: "", pattern: /^(.*)$/s, write: ([id]) => id },
};
const rowsOf = (options, name) => [options[name] ?? []].flat();
const partsOf = (name, row) => LISTS[name].pattern.exec(row)?.slice(1) ?? [];

/** Without the rows that are not yet filled in, and with numbers as numbers. */
export function finished(options) {
  const entries = Object.entries(options).map(([name, value]) => {
    if (name in LISTS) return [name, rowsOf(options, name).filter((row) => partsOf(name, row).every((part) => part.trim()))];
    return [name, EDITED.includes(name) ? number(value) : value];
  });
  return Object.fromEntries(entries.filter(([name, value]) => value != null && !(name in LISTS && !value.length)));
}

export const hasGaps = (options) => Object.keys(LISTS).some((name) => rowsOf(options, name).length !== rowsOf(finished(options), name).length);

/** The attributes that the options name. */
export const namedFields = (options) => ["where", "boost", "max_per"].flatMap((name) => rowsOf(options, name).map((row) => partsOf(name, row)[0]?.trim()));

/** `fields` are names to suggest. */
export function Rules({ options, onChange, fields }) {
  const single = (name) => ({ value: options[name], onValue: (value) => onChange({ ...options, [name]: value }) });
  const others = Object.entries(options).filter(([name]) => !EDITED.includes(name));
  return html`
    <datalist id="fields">${fields.map((field) => html`<option value=${field} />`)}</datalist>
    <div class="fields narrow">
      <${Field} label="List length" ...${WHOLE} placeholder="10" ...${single("limit")} />
      <${Field} label="Places for new items" ...${WHOLE} min="0" placeholder="0" ...${single("explore")} />
      <${Field} label="λ: popular to niche" ...${NUMBER} placeholder="as tuned" ...${single("lambda")} />
    </div>
    ${Object.keys(LISTS).map((name) => rowsOf(options, name).map((row, index, rows) => html`
      <${Rule} key="${name}${index}" name=${name} row=${row} onRow=${(...next) => onChange({ ...options, [name]: rows.toSpliced(index, 1, ...next) })} />`))}
    <div class="row">
      ${Object.entries(LISTS).map(([name, { noun, blank }]) => html`
        <button type="button" class="small" onClick=${() => onChange({ ...options, [name]: [...rowsOf(options, name), blank] })}>Add a ${noun}</button>`)}
    </div>
    ${others.length > 0 && html`<p class="muted">Also saved: ${others.map(([name, value]) => `${name} ${shown(value)}`).join("; ")}.</p>`}`;
}

function Rule({ name, row, onRow }) {
  const { noun, write } = LISTS[name], parts = partsOf(name, row);
  const part = (index) => ({ value: parts[index], onValue: (value) => onRow(write(parts.with(index, value))) });
  const field = (label) => html`<${Field} label=${label} list="fields" ...${part(0)} onValue=${(value) => part(0).onValue(value.replace(/[=!<>]/g, ""))} />`;
  const condition = [html`<${Field} label="Test" choices=${SIGNS} ...${part(1)} />`, html`<${Field} label="Value" ...${part(2)} />`];
  return html`
    <div class="rule" role="group" aria-label=${noun}>
      ${name === "where" && [field("Only if"), condition]}
      ${name === "boost" && [field("Boost if"), condition, html`<${Field} label="Times" ...${NUMBER} ...${part(3)} />`]}
      ${name === "max_per" && [field("For each"), html`<${Field} label="At most" ...${WHOLE} ...${part(1)} />`]}
      ${name === "pin" && html`<${Field} label="Put first the item with the id" ...${part(0)} />`}
      <button type="button" class="plain" aria-label="Remove this ${noun}" onClick=${() => onRow()}>✕</button>
    </div>`;
}
