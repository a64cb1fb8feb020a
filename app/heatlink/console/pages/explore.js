import { call, fresh, get, getAll, inDataset, saw } from "../api.js";
import { useAction, useLoad } from "../hooks.js";
import { Alert, Card, Empty, Heading, Scoring, count, fieldsOf, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";

export function Explore({ name, detail }) {
  const [typed, setTyped] = useState("");
  const matches = useLoad(() => get(inDataset(name, "users"), { q: typed, limit: 8, ...fresh(name) }), [typed]);
  const first = useLoad(() => get(inDataset(name, "users"), { limit: 1, ...fresh(name) }), []);
  const user = detail ?? first.value?.users[0]?.id;
  const show = (event) => {
    event.preventDefault();
    location.hash = link("explore", name, fieldsOf(event.target).user);
  };
  return html`
    <${Heading} title="Explore" hint="A user's history beside their live list. Click a recommendation to add it as a link.">
      <form class="row" role="search" onSubmit=${show}>
        <input name="user" list="users" required autocomplete="off" aria-label="Find a user" placeholder="Find a user"
          onInput=${({ target }) => setTyped(target.value)} />
        <datalist id="users">
          ${matches.value?.users.map((each) => html`<option value=${each.id}>${count(each.degree)} links</option>`)}
        </datalist>
        <button>Show</button>
      </form>
    <//>
    <${Alert} error=${first.error} />
    ${user && html`<${User} key=${user} name=${name} user=${user} />`}
    ${!user && first.value &&
    html`<${Card}><${Empty} title="No users yet"><a href=${link("datasets", name)}>Import some links</a> to see lists here.<//><//>`}`;
}

// The dataset's defaults with another λ, if theirs runs from popular to niche as the slider does.
async function scoringAt(name, lambda) {
  if (lambda == null) return {};
  const { defaults } = await get(inDataset(name));
  return ["bhc", "diffusion", "ordered", "overlap"].includes(defaults.algorithm) ? { ...defaults, lambda } : { lambda };
}

function User({ name, user }) {
  const [lambda, setLambda] = useState();
  const [edits, setEdits] = useState(0);
  const [act, failure] = useAction();
  const history = useLoad(() => getAll(inDataset(name, "users", user, "links"), "links"), [edits]);
  const list = useLoad(
    async () => get(inDataset(name, "users", user, "recommendations"), { ...(await scoringAt(name, lambda)), explain: true, ...fresh(name) }),
    [lambda, edits],
  );
  const edit = (path, item) =>
    act(async () => {
      saw(name, await call("POST", inDataset(name, ...path), { json: { links: [{ user, item }] } }));
      setEdits((n) => n + 1);
    });
  const { items = [], version, ...used } = list.value ?? {};
  const links = history.value?.toSorted((a, b) => Date.parse(b.last_at ?? 0) - Date.parse(a.last_at ?? 0)) ?? [];
  return html`
    <${Alert} error=${failure ?? list.error ?? history.error} />
    <div class="columns uneven">
      <${Card} title="History of ${user}" aside="${count(links.length)} links">
        ${history.value?.length === 0 && html`<p class="muted">No links yet, so this user gets popular items.</p>`}
        <ul class="list history">
          ${links.slice(0, 200).map(
            ({ item, title }) => html`
              <li key=${item}>
                <span>${title ?? item}${title && html`<small>${item}</small>`}</span>
                <button class="plain" aria-label="Remove ${title ?? item}" onClick=${edit(["links", "delete"], item)}>✕</button>
              </li>`,
          )}
        </ul>
      <//>
      <${Card} title="Recommendations" aside=${list.value && html`
        <span class="badge"><${Scoring} of=${used} /></span>
        ${lambda != null && html`<button class="plain" onClick=${() => setLambda()}>Use the default</button>`}`}>
        <div class="slider">
          <span class="muted">Popular</span>
          <input type="range" aria-label="λ" min="0" max="1.2" step="0.01" value=${lambda ?? used.lambda ?? 0.5}
            onInput=${({ target }) => setLambda(target.value)} />
          <span class="muted">Niche</span>
        </div>
        <ol class="list ranked">
          ${items.map(
            (item, place) => html`
              <li key=${place}>
                <button title="Add this link" onClick=${edit(["links"], item.id)}>
                  <b>${place + 1}</b>
                  <span>${item.title ?? item.id}<small>${reason(item)}</small></span>
                  <meter aria-hidden="true" value=${item.score} max=${items[0].score || 1}></meter>
                  <code>${item.score.toPrecision(3)}</code>
                </button>
              </li>`,
          )}
        </ol>
      <//>
    </div>`;
}

const SOURCES = { popular: "Popular", pinned: "Pinned", related: "Related", content: "Described alike", own: "Had before" };

function reason({ source, because }) {
  if (source in SOURCES) return SOURCES[source];
  return `Because of ${because.slice(0, 2).map(({ id, title, share }) => `${title ?? id} (${Math.max(Math.round(100 * share), 1)}%)`).join(", ")}`;
}
