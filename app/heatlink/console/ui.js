// Small shared components. Text is only ever rendered as text nodes.

import { html, useState } from "./vendor/preact-htm.js";

export const count = (value) => value.toLocaleString("en");
export const fixed = (value, digits = 3) => value.toFixed(digits);
export const moment = (text) => new Date(text).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

const SYMBOLS = { lambda: "λ", theta: "θ" };
export function scoring({ algorithm, recent, lambda, ...parameters }) {
  const set = [["lambda", lambda], ...Object.entries(parameters).sort()].filter(([, value]) => value != null);
  const name = algorithm === "popular" && recent ? "recently popular" : algorithm;
  return [name, ...set.map(([key, value]) => `${SYMBOLS[key] ?? key.replace("_", " ")} ${value}`)].join(" · ");
}

// The same on one line: an algorithm with many parameters shows the main ones, and all on hover.
export function Scoring({ of }) {
  const { algorithm, lambda, trend } = of;
  const isLong = scoring(of).length > 48;
  return html`<span title=${scoring(of)}>${isLong ? `${scoring({ algorithm, lambda, trend })} · …` : scoring(of)}</span>`;
}

export const Heading = ({ title, hint, children }) => html`
  <header class="heading">
    <div><h1>${title}</h1><p>${hint}</p></div>
    <div class="row">${children}</div>
  </header>`;

export const Card = ({ title, aside, children }) => html`
  <section class="card" aria-label=${title}>
    ${title && html`<header><h2>${title}</h2><div class="row muted">${aside}</div></header>`}
    ${children}
  </section>`;

export const Stats = ({ of }) => html`
  <dl class="stats">
    ${Object.entries(of).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;

export const Alert = ({ error }) => error && html`<p class="alert" role="alert">${error.message}</p>`;

export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3>${children}</div>`;

export const Field = ({ label, children }) => html`<label class="field"><span>${label}</span>${children}</label>`;

/** `options` maps each value to its label. */
export const Select = ({ label, options, ...rest }) => html`
  <${Field} label=${label}>
    <select ...${rest}>${[...options].map(([value, text]) => html`<option value=${value}>${text}</option>`)}</select>
  <//>`;

/** A heading that starts with # marks a column of numbers. */
export const Table = ({ headings, rows }) => {
  const style = (index) => (headings[index].startsWith("#") ? "number" : null);
  return html`
    <div class="scroll" tabindex="0">
      <table>
        <thead><tr>${headings.map((text, i) => html`<th class=${style(i)}>${text.replace("#", "")}</th>`)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>${row.map((cell, i) => html`<td class=${style(i)}>${cell}</td>`)}</tr>`)}</tbody>
      </table>
    </div>`;
};

export const Running = ({ run, label }) =>
  run.busy &&
  html`
    <div class="running">
      <span role="status">${run.job ? (run.job.status === "queued" ? "Waiting for a worker" : label) : "Sending"}…</span>
      <progress aria-label=${label} value=${run.job?.progress.fraction ?? 0}></progress>
      ${run.job && html`<button type="button" onClick=${run.cancel}>Cancel</button>`}
    </div>`;

export function Drop({ file, onFile, label, hint }) {
  const [over, setOver] = useState(false);
  const take = (files) => files[0] && onFile(files[0]);
  return html`
    <label
      class="drop ${over && "over"}"
      onDragOver=${(event) => (event.preventDefault(), setOver(true))}
      onDragLeave=${() => setOver(false)}
      onDrop=${(event) => (event.preventDefault(), setOver(false), take(event.dataTransfer.files))}
    >
      <input type="file" class="unseen" onChange=${({ target }) => (take(target.files), (target.value = ""))} />
      <strong>${file?.name ?? label}</strong>
      <span class="muted">${file ? "Drop or choose another file" : hint}</span>
    </label>`;
}
