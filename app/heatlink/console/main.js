// The frame around the pages: navigation, the chosen dataset, the key and the theme.

import { getAll, key } from "./api.js";
import { useLoad } from "./hooks.js";
import { Datasets } from "./pages/datasets.js";
import { Evaluate } from "./pages/evaluate.js";
import { Explore } from "./pages/explore.js";
import { Factorize } from "./pages/factorize.js";
import { Jobs } from "./pages/jobs.js";
import { Alert, Card, Field, Select, fieldsOf, link } from "./ui.js";
import { html, render, useLayoutEffect, useState } from "./vendor/preact-htm.js";

const PAGES = { datasets: Datasets, explore: Explore, evaluate: Evaluate, factorize: Factorize, jobs: Jobs };
const route = () => location.hash.split("/").slice(1).map(decodeURIComponent);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("heatlink-theme") ?? (systemIsDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

function switchTheme() {
  localStorage.setItem("heatlink-theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

function AskForKey() {
  const submit = (event) => {
    event.preventDefault();
    key.set(fieldsOf(event.target).key.trim());
    location.reload();
  };
  return html`
    <form class="gate" onSubmit=${submit}>
      <${Card} title="This service needs a key">
        <${Alert} error=${key.get() && new Error("That key was refused.")} />
        <${Field} label="Admin key, or the read key to look only">
          <input name="key" type="password" required pattern="[ -~]+" ref=${(input) => input?.focus()} />
        <//>
        <p class="muted">It stays in this browser tab.</p>
        <button class="primary">Continue</button>
      <//>
    </form>`;
}

function Console() {
  const [[page = "datasets", chosen, detail], setRoute] = useState(route());
  const [needsKey, setNeedsKey] = useState(false);
  useLayoutEffect(() => { // before the first paint, so that no early event is missed
    addEventListener("hashchange", () => setRoute(route()));
    addEventListener("key-needed", () => setNeedsKey(true));
  }, []);
  const datasets = useLoad(() => getAll("datasets", "datasets"), [chosen]);
  if (needsKey) return html`<${AskForKey} />`;

  const names = datasets.value?.map((dataset) => dataset.name) ?? [];
  const name = chosen || (datasets.value?.find((dataset) => dataset.links)?.name ?? names[0] ?? "default");
  const Page = PAGES[page] ?? Datasets;
  return html`
    <aside>
      <a class="brand" href="#/"><img src="console/logo.svg" alt="" />Heatlink</a>
      <${Select} label="Dataset" value=${name} options=${names.map((each) => [each, each])}
        onChange=${({ target }) => (location.hash = link(page, target.value))} />
      <nav aria-label="Pages">
        ${Object.keys(PAGES).map(
          (each) => html`<a href=${link(each, name)} aria-current=${PAGES[each] === Page ? "page" : null}>${each}</a>`,
        )}
      </nav>
      <footer>
        <a href="docs">API docs</a>
        <button class="plain" onClick=${switchTheme}>Switch theme</button>
        ${key.get() && html`<button class="plain" onClick=${() => (key.clear(), location.reload())}>Forget key</button>`}
      </footer>
    </aside>
    <main>
      <${Alert} error=${datasets.error} />
      ${datasets.value && html`<${Page} key="${page}/${name}" name=${name} detail=${detail} />`}
    </main>`;
}

applyTheme();
systemIsDark.addEventListener("change", applyTheme);
render(html`<${Console} />`, document.body);
