// The frame around the pages: navigation, the chosen dataset, the key and the theme.

import { get, getAll, key } from "./api.js";
import { Field } from "./forms.js";
import { Rights, useLoad } from "./hooks.js";
import { Datasets } from "./pages/datasets.js";
import { Evaluate } from "./pages/evaluate.js";
import { Explore } from "./pages/explore.js";
import { Factorize } from "./pages/factorize.js";
import { Items } from "./pages/items.js";
import { Jobs } from "./pages/jobs.js";
import { Placements } from "./pages/placements.js";
import { Alert, Card, go, link } from "./ui.js";
import { html, render, useLayoutEffect, useState } from "./vendor/preact-htm.js";

const PAGES = new Map(Object.entries({
  datasets: Datasets, explore: Explore, items: Items, placements: Placements, evaluate: Evaluate, factorize: Factorize, jobs: Jobs,
}));
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function route() {
  return location.hash.split("/").slice(1).map((part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part; // it has a % that encodes nothing
    }
  });
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("heatlink-theme") ?? (systemIsDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

function switchTheme() {
  localStorage.setItem("heatlink-theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

function AskForKey() {
  const [text, setText] = useState("");
  const submit = (event) => {
    event.preventDefault();
    key.set(text.trim());
    location.reload();
  };
  useLayoutEffect(() => document.querySelector(".gate input").focus(), []);
  return html`
    <form class="gate" onSubmit=${submit}>
      <${Card} title="This service needs a key">
        <${Alert} of=${key.get() && { error: new Error("That key was refused.") }} />
        <${Field} label="Admin key, or the read key to look only" type="password" required pattern="[ -~]+" value=${text} onValue=${setText} />
        <p class="muted">It stays in this browser tab.</p>
        <button class="primary">Continue</button>
      <//>
    </form>`;
}

function Console() {
  const [[wanted, chosen, detail], setRoute] = useState(route());
  const [needsKey, setNeedsKey] = useState(false);
  useLayoutEffect(() => { // before the first paint, so that no early event is missed
    addEventListener("hashchange", () => setRoute(route()));
    addEventListener("key-needed", () => setNeedsKey(true));
  }, []);
  const service = useLoad(() => Promise.all([getAll("datasets", "datasets"), get("access")]), [chosen]);
  if (needsKey) return html`<${AskForKey} />`;

  const [datasets = [], rights] = service.value ?? [];
  const name = chosen || (datasets.find((dataset) => dataset.links) ?? datasets[0])?.name || "default";
  const names = [...new Set([...datasets.map((dataset) => dataset.name), name])];
  const page = PAGES.has(wanted) ? wanted : "datasets";
  return html`
    <aside>
      <a class="brand" href="#/"><img src="console/logo.svg" alt="" />Heatlink</a>
      <${Field} label="Dataset" value=${name} choices=${names.map((each) => [each, each])} onValue=${(next) => go(page, next)} />
      <nav aria-label="Pages">
        ${[...PAGES.keys()].map((each) => html`<a href=${link(each, name)} aria-current=${each === page ? "page" : null}>${each}</a>`)}
      </nav>
      <footer>
        <a href="docs">API docs</a>
        <button class="plain" onClick=${switchTheme}>Switch theme</button>
        ${key.get() && html`<button class="plain" onClick=${() => (key.clear(), location.reload())}>Forget key</button>`}
      </footer>
    </aside>
    <main>
      ${rights?.can_write === false && html`<p class="warning">This is the read key: you can look, but not change or run anything.</p>`}
      ${rights
        ? html`<${Rights.Provider} value=${rights}><${PAGES.get(page)} key="${page}/${name}" name=${name} detail=${detail || undefined} /><//>`
        : html`<${Alert} of=${service} />`}
    </main>`;
}

// The second click of a double click would land on whatever has taken the first one's place.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, a")) event.preventDefault(), event.stopPropagation();
}, true);
applyTheme();
systemIsDark.addEventListener("change", applyTheme);
render(html`<${Console} />`, document.body);
