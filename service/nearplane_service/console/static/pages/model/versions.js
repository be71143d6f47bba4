// A model's versions: compare them, choose the one that is served, export and delete them.

import { call, download, route } from "../../api.js";
import { count, fixed, join, listSome, modelLink, moment, number, setting, whole, words } from "../../format.js";
import { palette } from "../../parts/classes.js";
import { Button, Choice, ask, removable } from "../../parts/controls.js";
import { RESAMPLE, asInTraining, describeReading, useTrial } from "../../parts/files.js";
import { Card, Table, badge, facts, notice, placeholder, unseen, warnings } from "../../parts/layout.js";
import * as releases from "../../parts/releases.js";
import { MEASURES, briefScores, headline, holdsRows, isOneClass, scoreCard } from "../../parts/scores.js";
import { Performance } from "../../plots/performance.js";
import { html, useStateFor } from "../../view.js";
import { Audit } from "../audit.js";
import { dataFacts, methodFacts } from "./overview.js";

const FIRST_COMPARED = 3;
const TONES = { better: "good", worse: "bad", unclear: "warn" };
const METRICS = {
  accuracy: "Accuracy",
  balanced_accuracy: "Balanced accuracy",
  log_loss: "Log loss (lower is better)",
  roc_auc: "ROC area",
};

/** Equal for scores that can be compared. Validation data that was not recorded is like no other. */
function basis(version, key) {
  const hash = key === "validation" ? version.provenance?.validation?.hash : version.data_hash;
  const { rows } = version.metrics[key];
  // A quick search scores only a part of the rows, which its seed picks.
  const draw = key === "cross_validation" && rows < version.rows && version.seed;
  return JSON.stringify([hash || version.version, rows, draw, isOneClass(version) && version.classes]);
}

/** For each measure, its versions in sets that were scored on the same data. */
const comparable = (versions) =>
  MEASURES.map((measure) => {
    const measured = versions.filter((version) => version.metrics[measure.key]);
    return { ...measure, sets: [...Map.groupBy(measured, (version) => basis(version, measure.key)).values()] };
  });

/** Gives the name of the data behind a version's score, by the first to use it, or null where all have the same. */
function dataNames(versions) {
  const measures = new Map(comparable(versions).map(({ key, sets }) => [key, sets]));
  if ([...measures.values()].every((sets) => sets.length < 2)) return () => null;
  return (version, key) => `data of version ${measures.get(key).find((set) => set.includes(version))[0].version}`;
}

const sizeFacts = (version) => [
  version.transfer && ["Transferred from", setting(version.transfer.source)],
  ["Rows", whole(version.rows)],
  ["Classes", whole(version.classes.length)],
  ["Units", whole(version.unit_classes.length)],
  ["Policy", setting(version.policy)],
];

/** A line for each of the facts that any of the versions has. */
function factLines(versions, factsOf) {
  const hasValue = (fact) => fact && fact[1] !== "–";
  const known = new Map(versions.map((version) => [version, new Map(factsOf(version).filter(hasValue))]));
  return [...new Set([...known.values()].flatMap((values) => [...values.keys()]))].map((title) => {
    const write = (version) => known.get(version).get(title) ?? "–";
    // A value may be an element, of which only the text counts.
    const texts = versions.map((version) => JSON.stringify(write(version), ["props", "children"]));
    return { title, write, differs: new Set(texts).size > 1 };
  });
}

/** Scores share a line only if they were measured on the same data. */
function sideBySide(versions, served, nameData) {
  if (versions.length < 2) return placeholder("It takes two ticked versions to compare.");
  const scoreLine =
    ({ key, title }) =>
    (alike) => {
      const { rows, groups } = alike[0].metrics[key];
      return {
        title: html`
          ${title}
          <small>
            ${join([nameData(alike[0], key), count(rows, "row"), groups && count(groups, "group")], ", ")}
          </small>`,
        write: (version) => (alike.includes(version) ? briefScores(version, version.metrics[key], true) : "–"),
      };
    };
  const measures = comparable(versions);
  const properties = [dataFacts, sizeFacts, methodFacts].flatMap((factsOf) => factLines(versions, factsOf));
  const lines = [...measures.flatMap((measure) => measure.sets.map(scoreLine(measure))), ...properties];
  const column = (version) => ({
    title: html`Version ${version.version} ${version.version === served && badge("served", "good")}`,
    cell: ({ write }) => write(version),
  });
  const columns = [{ title: unseen("Property"), cell: ({ title }) => title }, ...versions.map(column)];
  const caution =
    "These versions were scored on different rows, columns or groups, or on data that was not recorded. " +
    "Scores on different lines are not comparable: test the versions on the same rows, below.";
  return html`
    ${measures.some(({ sets }) => sets.length > 1) && notice(caution, "warn")}
    <${Table} label="Versions side by side" columns=${columns} items=${lines} look="comparison labelled"
      isMarked=${({ differs }) => differs} />`;
}

function describeComparison({ baseline, candidate, verdict, tests, changes }) {
  const finding =
    verdict === "unclear"
      ? `These rows can't tell version ${candidate.version} from version ${baseline.version}.`
      : `Version ${candidate.version} is ${verdict} than version ${baseline.version}.`;
  const signed = (metric) => (value) => {
    const size = metric.includes("accuracy") ? `${fixed(Math.abs(100 * value), 1)} points` : fixed(Math.abs(value));
    return `${value < 0 ? "−" : "+"}${size}`;
  };
  const columns = [
    { title: "Paired test", cell: ({ metric }) => METRICS[metric] },
    { title: "Difference", kind: "number", cell: ({ metric, difference }) => signed(metric)(difference) },
    {
      title: "95% interval",
      kind: "number",
      cell: ({ metric, interval }) => interval.map(signed(metric)).join(" to "),
    },
    { title: "p-value", kind: "number", cell: ({ p_value: p }) => number(p, 2) },
    { title: `Version ${candidate.version} is`, cell: (test) => badge(test.verdict, TONES[test.verdict]) },
  ];
  const noticed = Object.entries(changes).filter(([, change]) => change === true || change.length > 0);
  const pairs = noticed.map(([kind, change]) => [words(kind), change === true ? "yes" : listSome(change, 12)]);
  const callers = html`<div class="notice warn stack">
    <p>Programs that call the model would notice:</p>${facts(pairs)}
  </div>`;
  return html`
    ${notice(html`<b>${finding}</b>`, TONES[verdict])}
    <${Table} label="Paired tests" columns=${columns} items=${tests} />
    ${pairs.length > 0 ? callers : html`<p class="muted">Both have the same features and classes.</p>`}`;
}

/** Scoring a version on a labelled file, alone or against another by paired tests. */
function TrialCard({ name, versions, state: { numbers, served } }) {
  const newest = numbers.at(-1);
  const [candidate, setCandidate] = useStateFor(newest, [String(numbers)]);
  // A transferred version reads another instrument's spectra than the others do.
  const rival = versions.at(-1).transfer ? null : newest === served ? numbers.at(-2) : served;
  const [baseline, setBaseline] = useStateFor(rival ?? null, [String(numbers)]);

  async function test(form, signal) {
    const post = (verb, query) => call(route("models", name, verb), { form, query, signal });
    if (baseline === null || baseline === candidate)
      return { candidate: await post("evaluate", { version: candidate }), warnings: [] };
    return post("compare", { baseline, candidate });
  }

  function draw(answer, files) {
    const tested = answer.candidate;
    const measures = [tested, answer.baseline].filter(Boolean).map((scores) => ({
      title: `Version ${scores.version}`,
      about: scores.groups ? "The interval allows for the groups." : "Each row counts as a sample of its own.",
      scores,
      version: versions.find((one) => one.version === scores.version),
    }));
    const promote = html`<${Button} task=${() => releases.serve(name, tested.version)}>
      ${releases.servingPhrase(served, tested.version)}
    <//>`;
    return html`
      ${warnings([...answer.warnings, ...tested.warnings])}
      <${Card} title="Results for ${files}" text="${count(tested.rows, "labelled row")}."
        tools=${tested.version !== served && promote}>
        ${describeReading(tested.reading)}${answer.baseline && describeComparison(answer)}
      <//>
      <div class="scores halves">${measures.map(scoreCard)}</div>
      <${Performance} measures=${measures}
        classes=${palette([...new Set(measures.flatMap(({ version }) => version.classes))])} />`;
  }

  const own = { label: asInTraining("Label"), group: asInTraining("Group"), resample: RESAMPLE };
  const trial = useTrial(`${name} comparison`, own, test, [candidate, baseline]);
  const options = numbers.toReversed().map((one) => [one, `Version ${one}`]);
  return html`
    <${Card} title="Test on the same rows"
      text="Before you promote a version, score it and the served one on rows that neither was trained on.">
      <div class="fields">
        <${Choice} label="Test" options=${options} value=${candidate} onValue=${setCandidate} />
        <${Choice} label="Against" options=${[[null, "No other version"], ...options]} value=${baseline}
          onValue=${setBaseline} />
      </div>
      ${trial.zone("Nothing is stored.", "Drop a labelled file here")}
    <//>
    ${trial.result(draw)}`;
}

async function exportVersion(chosen, format) {
  const { model, version } = chosen;
  const caution = releases.say(
    "This version may hold training rows. Share its file only with those who may see the data.",
  );
  if (holdsRows(chosen) && !(await ask(`Export version ${version} of ${model}?`, caution, "Export"))) return;
  await download(`${model}-${version}.${format}`, route("models", model, "versions", version, "export"), {
    query: { format },
  });
}

function actions(name, { served, pinned }, chosen) {
  const { version } = chosen;
  const button = (style, verb, task) =>
    html`<${Button} class="small ${style}" aria-label="${verb}: version ${version}" task=${() => task(name, version)}>
      ${verb}
    <//>`;
  const serving =
    version === pinned ? ["Unpin", releases.unpin] : [releases.servingVerb(served, version), releases.serve];
  return html`<div class="row end">
    ${button("", ...serving)}
    ${button("quiet", "Alias", releases.addAlias)}
    ${button("quiet", "Export", () => exportVersion(chosen, "npz"))}
    ${button("quiet", "ONNX", () => exportVersion(chosen, "onnx"))}
    ${button("quiet danger", "Delete", releases.deleteVersion)}
  </div>`;
}

export function VersionsTab(model) {
  const { name, versions, state } = model;
  const [compared, setCompared] = useStateFor(
    [...state.numbers.slice(-FIRST_COMPARED), state.served],
    [String(state.numbers)],
  );
  const [nameData, ticked] = [dataNames(versions), versions.filter(({ version }) => compared.includes(version))];

  function title({ version, aliases, held }) {
    const onChange = ({ target }) =>
      setCompared(target.checked ? [...compared, version] : compared.filter((one) => one !== version));
    const alias = (one) => removable(one, () => releases.deleteAlias(name, one), `Remove the alias ${one}`);
    return html`<div class="row">
      <input type="checkbox" checked=${compared.includes(version)} aria-label="Compare version ${version}"
        onChange=${onChange} />
      <a href=${modelLink(name, "overview", version)}><b>Version ${version}</b></a>
      ${version === state.served && badge(state.pinned ? "served, pinned" : "served", "good")}
      ${held && badge("held", "warn")}
      ${aliases.filter((one) => one !== "default").map(alias)}
    </div>`;
  }

  const columns = [
    { title: "Version", kind: "long", cell: title },
    { title: "Score", cell: (version) => headline(version, nameData) },
    { title: "Method", cell: (version) => version.method },
    { title: "Created", cell: (version) => moment(version.created_at) },
    { title: unseen("Actions"), kind: "long", cell: (version) => actions(name, state, version) },
  ];
  const text = state.pinned
    ? `Version ${state.pinned} is pinned by the alias default, so training changes nothing that is served.`
    : "The newest version that is not held is served. Pin one, and training no longer changes what is served.";
  const erase = html`<${Button} class="danger" task=${() => releases.deleteModel(name)}>Delete the model<//>`;
  return html`
    <${Card} title="Versions" text=${text} tools=${html`<${releases.ImportButton} name=${name} />`}>
      <${Table} label="Versions" columns=${columns} items=${versions.toReversed()} step=${50} look="stacking" />
    <//>
    <${Card} title="Side by side" text="The ticked versions. Settings in which they differ are shaded.">
      ${sideBySide(ticked, state.served, nameData)}
    <//>
    <${TrialCard} ...${model} />
    <${Card} title="Audit" text="Who changed this model, the newest first."><${Audit} model=${name} /><//>
    <${Card} title="Delete the model"
      text="Every version goes, its jobs are cancelled, and its endpoint stops answering." tools=${erase} />`;
}
