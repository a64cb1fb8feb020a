import { call, ended, fresh, getAll, inDataset, read, submit, write } from "../api.js";
import { Ask } from "../forms.js";
import { useAction, useLoad, useSettled } from "../hooks.js";
import { Alert, Card, Empty, Heading, More, Ranked, Scoring, Write, go, link } from "../ui.js";
import { html, useState } from "../vendor/preact-htm.js";
import { counted, moment } from "../words.js";

const PAGE = 1000;
const REVERSED = ["hybrid", "whc"]; // whose λ runs from niche to popular

export function FindUser({ name, onAnswer, button = "Show" }) {
  const [typed, setTyped] = useState(""), q = useSettled(typed, 0.15);
  const matches = useLoad(() => read(name, ["users"], { q, limit: 8 }), [q]);
  const suggestions = matches.value?.users.map((each) => [each.id, counted(each.degree, "link")]);
  return html`<${Ask} label="Find a user" button=${button} onTyped=${setTyped} suggestions=${suggestions} onAnswer=${onAnswer} />`;
}

export function Explore({ name, detail }) {
  const first = useLoad(() => read(name, ["users"], { limit: 1 }), []);
  const user = detail ?? first.value?.users[0]?.id;
  return html`
    <${Heading} title="Explore" hint="A user's history beside their live list. Try an item to see what it would change.">
      <${FindUser} name=${name} onAnswer=${(id) => go("explore", name, id)} />
    <//>
    ${user ? html`<${User} key=${user} name=${name} user=${user} />` : html`<${Alert} of=${first} />`}
    ${!user && first.value &&
    html`<${Card}><${Empty} title="No users yet"><a href=${link("datasets", name)}>Import some links</a> to see lists here.<//><//>`}`;
}

/** Put a link back with its times and its count, which only an import can state. */
async function restore(name, { user, item, first_at, last_at, kind, weight, count }) {
  const text = (id) => `"${id.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = ["user,item,first_at,last_at,kind,weight,count,other_kinds", [text(user), text(item), first_at, last_at, kind, weight, count, ""].join()];
  await ended(await submit(inDataset(name, "imports"), { form: { file: new File([`${rows.join("\n")}\n`], "undo.csv") } }));
}

function User({ name, user }) {
  const [lambda, setLambda] = useState(), [tried, setTried] = useState([]), [last, setLast] = useState();
  const action = useAction();
  const history = useLoad(() => getAll(inDataset(name, "users", user, "links"), "links", fresh(name)), [last]);
  const list = useLoad(async () => {
    const { defaults } = await read(name, []);
    const json = { user, also: tried.map((item) => item.id), explain: true, ...(lambda != null && { ...defaults, lambda }), ...fresh(name) };
    return call("POST", inDataset(name, "recommendations"), { json });
  }, [lambda, tried, last]);

  const unlink = (item) => write(name, "POST", ["links", "delete"], { links: [{ user, item }] });
  const change = (done, item, work) => action.run(async () => {
    const former = history.value.find((each) => each.item === item);
    await work();
    setTried(tried.filter((each) => each.id !== item));
    setLast({ done, item, former });
  });
  const store = (done, { id, title }, kind) => change(`${done} ${title ?? id}.`, id, () => write(name, "POST", ["links"], { links: [{ user, item: id, kind }] }));
  const remove = ({ item, title }) => change(`Removed ${title ?? item}.`, item, () => unlink(item));
  const undo = action.run(async () => {
    await unlink(last.item);
    if (last.former) await restore(name, last.former);
    setLast({ done: "Undone." });
  });

  if (history.value?.length === 0 && !last) {
    return html`<${Card}><${Empty} title="There is no user ${user}">Check the id. A user exists once they have a link; until then they get popular items.<//><//>`;
  }
  const { items, version, list_id, variant, ...used } = list.value ?? {};
  const actions = (item) => html`
    <button class="small" aria-label="Try ${item.title ?? item.id}" onClick=${() => setTried([...tried, item])}>Try</button>
    <${Write} class="small" aria-label="Block ${item.title ?? item.id}" onClick=${store("Blocked", item, "block")}>Block<//>`;
  return html`
    <${Alert} of=${[action, list, history]} />
    ${last && html`<p class="success row toast" role="status">${last.done}
      ${last.item != null && html`<button class="small" disabled=${action.busy} onClick=${undo}>Undo</button>`}</p>`}
    <div class="columns uneven">
      <${Card} title="History of ${user}" aside=${history.value && `${counted(history.value.length, "link")}, newest first`}>
        ${tried.length > 0 && html`
          <ul class="list tried" aria-label="Being tried">
            ${tried.toReversed().map((item) => html`
              <li key=${item.id}>
                <span>${item.title ?? item.id}<small>Only tried, and not stored</small></span>
                <${Write} class="small" aria-label="Store ${item.title ?? item.id}" onClick=${store("Stored", item)}>Store<//>
                <button class="small" aria-label="Stop trying ${item.title ?? item.id}" onClick=${() => setTried(tried.filter((each) => each !== item))}>Drop</button>
              </li>`)}
          </ul>`}
        <${History} name=${name} links=${history.value ?? []} remove=${remove} />
      <//>
      <${Card} title="Recommendations" aside=${items && html`
        <div class="badge"><${Scoring} of=${used} /></div>
        ${lambda != null && html`<button class="plain" onClick=${() => setLambda()}>Use the default</button>`}`}>
        ${items && html`<${Slider} used=${used} lambda=${lambda} onMove=${setLambda} /><${Ranked} name=${name} items=${items} actions=${actions} />`}
      <//>
    </div>`;
}

function Slider({ used, lambda, onMove }) {
  if (used.lambda == null) return html`<p class="muted">The default, ${used.algorithm}, has no λ to move.</p>`;
  const ends = REVERSED.includes(used.algorithm) ? ["Niche", "Popular"] : ["Popular", "Niche"];
  return html`
    <div class="slider">
      <span class="muted">${ends[0]}</span>
      <input type="range" aria-label="λ" min="0" max=${REVERSED.includes(used.algorithm) ? 1 : 1.2} step="0.01" value=${lambda ?? used.lambda}
        onInput=${({ target }) => onMove(Number(target.value))} />
      <span class="muted">${ends[1]}</span>
    </div>`;
}

function History({ name, links, remove }) {
  const [shown, setShown] = useState(PAGE);
  const time = ({ last_at }) => (last_at ? Date.parse(last_at) : -8.64e15);
  const facts = ({ last_at, weight, count }) =>
    [last_at ? moment(last_at) : "no time", weight != null && `weight ${weight}`, count > 1 && `${count} times`].filter(Boolean).join(" · ");
  return html`
    <ul class="list history">
      ${links.toSorted((a, b) => time(b) - time(a)).slice(0, shown).map((each) => html`
        <li key=${each.item}>
          <span><a href=${link("items", name, each.item)}>${each.title ?? each.item}</a><small>${facts(each)}</small></span>
          ${each.kind && html`<i class="badge ${each.kind === "block" && "failed"}">${each.kind}</i>`}
          <${Write} class="plain" aria-label="Remove ${each.title ?? each.item}" onClick=${remove(each)}>✕<//>
        </li>`)}
    </ul>
    <${More} shown=${shown} of=${links.length} onClick=${() => setShown(shown + PAGE)} />`;
}
