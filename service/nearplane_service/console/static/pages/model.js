// The frame of a model's pages: its name, the version that is looked at, and the tabs.

import { address, call, download, key, listAll, route } from "../api.js";
import { count, join, modelLink, trainLink } from "../format.js";
import { palette } from "../parts/classes.js";
import { Button, Select } from "../parts/controls.js";
import { PageHead, Problem, answeredPage, explain } from "../parts/layout.js";
import { fetchState, isSame, serve, stateOf } from "../parts/releases.js";
import { usedFeatures } from "../parts/scores.js";
import { html, refresh, useAnswer, useCount, useStateFor, useTask } from "../view.js";
import { MonitoringTab } from "./model/monitoring.js";
import { OverviewTab } from "./model/overview.js";
import { ReviewTab } from "./model/review.js";
import { TransferTab } from "./model/transfer.js";
import { TryTab } from "./model/try.js";
import { UnitsTab } from "./model/units.js";
import { VersionsTab } from "./model/versions.js";

const TABS = new Map([
  ["overview", ["Overview", OverviewTab]],
  ["units", ["Units", UnitsTab]],
  ["review", ["Review", ReviewTab]],
  ["try", ["Try it", TryTab]],
  ["monitoring", ["Monitoring", MonitoringTab]],
  ["transfer", ["Transfer", TransferTab]],
  ["versions", ["Versions", VersionsTab]],
]);

/**
 * Gives what every tab gets.
 * `fetchPart` asks for a part of the version, and `isNamed` says that the address names it.
 */
async function openModel(name, tab, asked, signal) {
  if (!TABS.has(tab)) throw new Problem("A model has no such page.", { status: 404 });
  const here = location.href;
  const versions = await listAll(route("models", name, "versions"), signal);
  const state = stateOf(versions);
  // The page that removes versions and aliases must outlast the one in its address.
  if (tab === "versions" && !versions.some((one) => [String(one.version), "latest", ...one.aliases].includes(asked))) {
    if (location.href === here) history.replaceState(null, "", modelLink(name, tab));
    asked = null;
  }
  const wanted = asked ?? String(state.served ?? state.numbers.at(-1));
  // The service resolves an alias, and explains a version that is gone.
  const version =
    versions.find((one) => String(one.version) === wanted) ??
    (await call(route("models", name, "versions", wanted), { signal }));
  const fetchPart = (part, partSignal, query) =>
    call(route("models", name, "versions", version.version, part), { query, signal: partSignal, isOptional: true });
  return { name, tab, versions, state, version, classes: palette(version.classes), fetchPart, isNamed: asked !== null };
}

/** A link can't send a key, so where one is needed the page is fetched and saved instead. */
function reportLink({ model, version }) {
  const path = route("models", model, "versions", version, "report");
  if (key.get()) return html`<${Button} task=${() => download(`${model}-${version}.html`, path)}>Validation report<//>`;
  return html`<a class="button" href=${address(path)} target="_blank">Validation report</a>`;
}

const banner = (text, verb, task) =>
  html`<div class="notice warn row apart" role="status">
    <span class="grow">${text}</span><${Button} class="small" task=${task}>${verb}<//>
  </div>`;

function Model({ model }) {
  const { name, tab, versions, state, version, isNamed } = model;
  const [isOutdated, setOutdated] = useStateFor(false, [model]);

  // Drawing any other page unasked could swap its version under what the user is doing.
  async function look() {
    if (isSame(state, await fetchState(name).catch(() => state))) return;
    if (tab === "versions") refresh();
    else setOutdated(true);
  }

  useTask((signal) => addEventListener("focus", look, { signal }), [model]);
  const fate = (one) => (one.version === state.served ? " (served)" : one.held ? " (held)" : "");
  const options = versions.map((one) => [one.version, `Version ${one.version}${fate(one)}`]).reverse();
  const link = ([one, [text]]) =>
    html`<a href=${modelLink(name, one, isNamed ? version.version : null)} aria-current=${one === tab ? "page" : null}>
      ${text}
    </a>`;
  const sizes = [
    count(version.classes.length, "class", "classes"),
    count(usedFeatures(version).length, "feature"),
    count(version.rows, "row"),
    `${count(version.unit_classes.length, "unit")} by ${version.method}`,
  ];
  const held = version.held && version.warnings.find(({ code }) => code === "version_held");
  return html`
    <${PageHead} title=${name} text=${join(sizes)}>
      <${Select} aria-label="Version" options=${options} value=${version.version}
        onValue=${(number) => (location.hash = modelLink(name, tab, number))} />
      ${reportLink(version)}
      <a class="button" href=${trainLink({ name, like: version.version })}>Train a new version</a>
    <//>
    <nav class="tabs row" aria-label="Pages of the model">${[...TABS].map(link)}</nav>
    ${isOutdated && banner("The model has changed since this page was drawn.", "Bring it up to date", refresh)}
    ${held && banner(explain(held), "Promote", () => serve(name, version.version))}
    <${TABS.get(tab)[1]} key=${version.version} ...${model} />`;
}

export function ModelPage({ name, tab, query }) {
  const asked = query.get("version");
  const model = useAnswer((signal) => openModel(name, tab, asked, signal), [tab, asked, useCount("refresh")]);
  return answeredPage(model, (opened) => html`<${Model} model=${opened} />`);
}
