// Fields whose values live in a draft, so that no redraw can change what has been typed.

import { useKept } from "./hooks.js";
import { html, useRef, useState } from "./vendor/preact-htm.js";
import { CHOICES, LABELS } from "./words.js";

/** `draft.field(option)` gives the properties that bind a field to it. */
export function useDraft(name, initial = {}) {
  const [values, setValues] = useKept(name, initial);
  const set = (option, value) => setValues((before) => ({ ...before, [option]: value }));
  const field = (option) => ({ label: LABELS[option], choices: CHOICES[option], value: values[option], onValue: (value) => set(option, value) });
  return { values, set, field, replace: setValues };
}

/** A text box; or with `choices`, which map values to labels, a menu. */
export function Field({ label, choices, value, onValue, lines, ...rest }) {
  const bound = { value: value ?? "", onInput: ({ target }) => onValue(target.value), ...rest };
  const entries = choices && (Array.isArray(choices) ? choices : Object.entries(choices));
  return html`
    <label class="field">
      <span>${label}</span>
      ${entries
        ? html`<select aria-label=${label} ...${bound}>${entries.map(([each, text]) => html`<option value=${each}>${text}</option>`)}</select>`
        : lines ? html`<textarea rows=${lines} ...${bound} />` : html`<input autocomplete="off" ...${bound} />`}
    </label>`;
}

export const NUMBER = { type: "number", step: "any" };
export const WHOLE = { type: "number", min: 1 };
export const number = (text) => (text == null || text === "" ? null : Number(text));

export function Drop({ file, onFile, label, hint, disabled }) {
  const [over, setOver] = useState(false);
  const take = (files) => !disabled && files[0] && onFile(files[0]);
  return html`
    <label
      class="drop ${over && "over"}"
      onDragOver=${(event) => (event.preventDefault(), setOver(true))}
      onDragLeave=${() => setOver(false)}
      onDrop=${(event) => (event.preventDefault(), setOver(false), take(event.dataTransfer.files))}
    >
      <input type="file" class="unseen" disabled=${disabled} onChange=${({ target }) => (take(target.files), (target.value = ""))} />
      <strong>${file?.name ?? label}</strong>
      <span class="muted">${file ? "Drop or choose another file" : hint}</span>
    </label>`;
}

/** A form of one text box and a button, which passes on the text. */
export function Ask({ label, button, onAnswer, onTyped, suggestions = [], Button = "button" }) {
  const [text, setText] = useState("");
  const list = useRef(`list-${Math.random()}`).current;
  return html`
    <form class="row" onSubmit=${(event) => (event.preventDefault(), onAnswer(text))}>
      <input required autocomplete="off" size="20" aria-label=${label} placeholder=${label} list=${list} value=${text}
        onInput=${({ target }) => (setText(target.value), onTyped?.(target.value))} />
      <datalist id=${list}>${suggestions.map(([value, hint]) => html`<option value=${value}>${hint}</option>`)}</datalist>
      <${Button}>${button}<//>
    </form>`;
}
