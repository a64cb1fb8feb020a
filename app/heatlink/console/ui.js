// Small shared components. Text is only ever rendered as text nodes.

import { useCanWrite } from "./hooks.js";
import { html, useEffect, useRef } from "./vendor/preact-htm.js";
import { inOurWords, scoring } from "./words.js";

export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const go = (...parts) => void (location.hash = link(...parts));

/** An algorithm with many parameters shows the main ones, and all on request. */
export function Scoring({ of }) {
  const { algorithm, lambda, trend } = of;
  if (scoring(of).length <= 48) return html`<span>${scoring(of)}</span>`;
  return html`<details class="inline"><summary>${scoring({ algorithm, lambda, trend })} · …</summary><small>${scoring(of)}</small></details>`;
}

export const Heading = ({ title, hint, children }) => html`
  <header class="heading">
    <div><h1>${title}</h1><p>${hint}</p></div>
    <div class="row bottom">${children}</div>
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

/** The first error among loads, actions and runs. That of an action is brought into view. */
export function Alert({ of }) {
  const failed = [of].flat().find((each) => each?.error), box = useRef();
  useEffect(() => void (failed?.run && box.current?.scrollIntoView({ block: "nearest" })), [failed?.error]);
  return failed && html`<p class="alert" role="alert" ref=${box}>${inOurWords(failed.error.message)}</p>`;
}

export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3>${children}</div>`;

/** A button that changes something, and so needs the admin key. */
export function Write({ disabled, ...rest }) {
  const canWrite = useCanWrite();
  return html`<button title=${canWrite ? rest.title : "This needs the admin key"} ...${rest} disabled=${disabled || !canWrite} />`;
}

/** A heading that starts with # marks a column of numbers. On a phone, a `stacked` row is a block. */
export const Table = ({ headings, rows, stacked }) => {
  const style = (index) => (headings[index].startsWith("#") ? "number" : null);
  const names = headings.map((text) => text.replace(/^#/, ""));
  return html`
    <div class="scroll" tabindex="0">
      <table class=${stacked && "stacked"}>
        <thead><tr>${names.map((text, i) => html`<th class=${style(i)}>${text}</th>`)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>${row.map((cell, i) => html`<td class=${style(i)} data-name=${names[i]}>${cell}</td>`)}</tr>`)}</tbody>
      </table>
    </div>`;
};

export const More = ({ shown, of, onClick }) =>
  shown < of && html`<button type="button" class="small" onClick=${onClick}>Show more</button>`;

const SOURCES = { popular: "Popular", pinned: "Pinned", related: "Related", content: "Described alike", own: "Had before" };

function reason({ source, because }) {
  const parts = because?.map(({ id, title, share }) => `${title ?? id} (${Math.max(Math.round(100 * share), 1)}%)`);
  return SOURCES[source] ?? (parts?.length ? `Because of ${parts.join(", ")}` : "");
}

/** A list's items, each leading to its page. `note` and `actions` are functions of an item. */
export function Ranked({ name, items, note, actions }) {
  const best = Math.max(...items.map((item) => item.score)) || 1;
  if (!items.length) return html`<p class="muted">No item qualifies.</p>`;
  return html`
    <ol class="list ranked">
      ${items.map((item, place) => html`
        <li key=${item.id}>
          <b>${place + 1}</b>
          <span><a href=${link("items", name, item.id)}>${item.title ?? item.id}</a><small>${[reason(item), note?.(item)].filter(Boolean).join(" · ")}</small></span>
          <meter aria-label="Score" title=${item.score.toPrecision(3)} value=${item.score} max=${best}></meter>
          ${actions?.(item)}
        </li>`)}
    </ol>`;
}
