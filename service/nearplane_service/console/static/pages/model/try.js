// Trying a version: on a typed row or a file, or a file for drift. Nothing is logged unless the user asks.

import { address, call, download, key, route } from "../../api.js";
import { count, jobLink, join, number, percent, setting } from "../../format.js";
import { counted, legend } from "../../parts/classes.js";
import { Button, Choice, Entry, Form, Segments, ask, named } from "../../parts/controls.js";
import { OptionFields, READING, RESAMPLE, asInTraining, describeReading, useTrial } from "../../parts/files.js";
import { Card, Problem, Table, answered, isolated, toast, unseen, warnings } from "../../parts/layout.js";
import { VERDICT_TONES, isOneClass, usedFeatures, verdictBadge } from "../../parts/scores.js";
import { html, useAnswer, useKept, useLayoutEffect, useRef, useState } from "../../view.js";
import { describeDrift } from "./drift.js";
import { acceptancePlot, describePolicy, tooFewFor, useAcceptance } from "./policy.js";
import { VerdictCard, classifyExplained } from "./verdict.js";

const MOST_FIELDS = 40;
const SEVERAL_CELLS = /[\s,;|]/;
const ONE_NUMBER = /^[+-]?\d+,\d+$/;
const A_NUMBER = /^([<>≤≥]?\s*[+−-]?(\d+([.,'’\s]\d{3})*([.,]\d*)?|[.,]\d+)(e[+−-]?\d{1,2})?)?$/i;
const MOST_VALUES = 3_000_000;
const BRIEF_OUTPUTS = "row,class,verdict,distance,novelty";
const SAVED_OUTPUTS = "row,class,verdict,unit,distance,distances,probabilities,novelty";
const MOST_COPIES = 10;
const BRIEF_VALUES = 9 + MOST_COPIES;

/** Within single quotes a shell expands nothing. A quote itself is put between two such strings. */
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** curl reads commas and semicolons in a file's name as its own syntax, unless the name is in double quotes. */
const filePart = ({ name }) => `-F ${quote(`file=@"${name.replace(/["\\]/g, "\\$&")}"`)}`;

/** The line follows whatever is served, unless another version is tried. The key stays out: lines end up in chats. */
function CurlCard({ model: { name, version, state }, query, rest, hint = "" }) {
  const code = useRef();
  const url = address(route("models", name, "classify"), {
    version: version.version === state.served ? null : version.version,
    ...query,
  });
  const line = `curl ${quote(url)}${key.get() ? ' -H "Authorization: Bearer $NEARPLANE_API_KEY"' : ""} ${rest}`;
  async function copy() {
    getSelection().selectAllChildren(code.current);
    // Without HTTPS or loopback, a browser has only the older way.
    if (navigator.clipboard) await navigator.clipboard.writeText(line);
    else if (!document.execCommand("copy")) return toast("The line is selected. Copy it with the keyboard.");
    toast("Copied.");
  }
  const text = `${hint} ${key.get() ? "Set NEARPLANE_API_KEY to your key first." : ""}`.trim();
  return html`<${Card} title="The same from a terminal" text=${text}
    tools=${html`<${Button} class="small" task=${copy}>Copy<//>`}>
    <pre tabindex="0" ref=${code}>${line}</pre>
  <//>`;
}

const asLine = (texts) =>
  texts.map((text) => (/["\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)).join("\t");

/** A row as a form for the service's reader, which reads it as it reads any file. A line alone is no header. */
function asTable({ texts, line }, features) {
  if (line !== null)
    return { file: new File([line], ""), header: /[\r\n]/.test(line.trim()) ? "" : false, lenient: true };
  const values = features.map(({ name }) => texts.get(name) ?? "");
  if (values.every((value) => value.trim() === "")) throw new Problem("Fill in a field first.");
  const text = [features.map(({ name }) => name), values].map(asLine).join("\n");
  return { file: new File([text], ""), delimiter: "tab", header: true, skip_rows: 0, format: "table" };
}

function featureField({ name, categories }, value = "", onValue, missing = []) {
  const field = { key: name, label: isolated(name), value, onValue };
  const rule = (text) =>
    !A_NUMBER.test(text.trim()) && !missing.includes(text.trim()) && "Type a number, or leave it empty.";
  if (!categories) return html`<${Entry} ...${field} placeholder="missing" rule=${rule} />`;
  const unseenOne = value === "" || categories.includes(value) ? [] : [[value, `${value} (never seen)`]];
  return html`<${Choice} ...${field} options=${[["", "missing"], ...named(categories), ...unseenOne]} />`;
}

/** A version of one class needs no claim. */
const claimField = ({ classes }) =>
  classes.length > 1 && {
    label: "Claimed class",
    unset: "None",
    choices: named(classes.map(String)),
    excludes: "claimed_column",
  };

/** The row is in the `texts` of its fields, or else in a `line`. It is `asked` about until it is edited. */
function RowTrial(model) {
  const { name, version, classes, fetchPart } = model;
  const features = usedFeatures(version);
  const hasFields = features.length <= MOST_FIELDS;
  const values = `its ${count(features.length, "value")}, from ${features[0].name} to ${features.at(-1).name}`;
  const blank = { texts: new Map(), line: hasFields ? null : "", options: {}, asked: null };
  const [entered, update] = useKept(JSON.stringify([name, features.map((one) => one.name)]), blank);
  const { claimed, ...reading } = entered.options;
  const [path, query] = [route("models", name, "classify"), { version: version.version, claimed, log: false }];
  const submit = (fields) => update({ ...fields, asked: {} });

  function asEntered(row) {
    const mark = reading.decimal || version.reading?.decimal || ".";
    const spell = (value) => (typeof value === "number" ? String(value).replace(".", mark) : (value ?? ""));
    const texts = new Map(Object.entries(row).map(([feature, value]) => [feature, spell(value)]));
    return hasFields ? { texts, line: null } : { line: asLine(features.map((one) => texts.get(one.name))) };
  }

  async function classify(signal) {
    const form = { ...asTable(entered, features), ...reading };
    const request = { form, query: { version: version.version }, signal };
    const found = await call(route("models", name, "preview"), request).catch((error) => {
      // The service's advice on this is for a file.
      throw error.code === "wrong_width" ? new Problem(`That is neither a row of your table nor ${values}.`) : error;
    });
    if (found.rows !== 1)
      throw new Problem(`There are ${count(found.rows, "row")}. Paste one, or choose “Drop a file”.`);
    const json = { rows: found.preview };
    if (hasFields) update(asEntered(json.rows[0]));
    return { json, found, answer: await classifyExplained(version, path, { json, query, signal }) };
  }

  async function tryTypical() {
    const { preprocessing } = await fetchPart("units", null, { views: false });
    const typical = ({ fill, categories }) => (categories ? categories[0] : Number(number(fill ?? 0, 5)));
    submit(
      asEntered(Object.fromEntries(preprocessing.features.map((one, at) => [version.features[at].name, typical(one)]))),
    );
  }

  function onPaste(event) {
    const line = event.clipboardData.getData("text");
    if (!SEVERAL_CELLS.test(line.trim()) || ONE_NUMBER.test(line.trim())) return;
    event.preventDefault();
    submit({ line });
  }

  function draw({ json, found, answer }) {
    const [first, last] = [features[0], features.at(-1)].map(
      (one) => `${one.name} = ${json.rows[0][one.name] ?? "missing"}`,
    );
    const text = !hasFields && `Read as ${count(features.length, "value")}, from ${first} to ${last}.`;
    return html`
      ${warnings([...found.warnings, ...answer.warnings])}
      <${VerdictCard} title="Result" ...${{ text, answer, version, classes }}
        prediction=${answer.predictions[0]} />
      <${CurlCard} model=${model} query=${{ claimed }}
        rest="-H 'Content-Type: application/json' -d ${quote(JSON.stringify(json))}" />`;
  }

  const result = useAnswer((signal) => entered.asked && classify(signal), [entered.asked]);
  const place = useRef();
  useLayoutEffect(
    () => place.current?.querySelector(".notice")?.scrollIntoView({ block: "nearest" }),
    [result.isStale],
  );
  const edit = (feature) => (text) =>
    update({ texts: new Map(entered.texts).set(feature, text), line: null, asked: null });
  const fields = () => html`<div class="fields narrow" onPaste=${onPaste}>
    ${features.map((one) => featureField(one, entered.texts.get(one.name), edit(one.name), version.reading?.missing))}
  </div>`;
  const area = html`<${Entry} tag="textarea" label="Values, with commas, semicolons or tabs between" rows="5"
    value=${entered.line}
    rule=${(text) => !text.trim() && "Paste a row first."} onValue=${(line) => update({ line, asked: null })} />`;
  const text = hasFields
    ? "Fill in the fields, or paste a whole row of your table into any of them."
    : `Paste a whole row of your table, or ${values}.`;
  const optional = { claimed: claimField(version), decimal: READING.decimal, below_limit: READING.below_limit };
  return html`
    <${Card} title="A row" text=${text}>
      <${Form} task=${() => submit({})}>
        ${hasFields ? fields() : area}
        <${OptionFields} title="Options" fields=${optional} texts=${entered.options}
          onTexts=${(options) => update({ options, asked: entered.asked && {} })} />
        <div class="row">
          <button class="primary">Classify</button><${Button} task=${tryTypical}>Try typical values<//>
        </div>
      <//>
    <//>
    ${entered.asked && html`<div ref=${place}>${answered(result.isStale ? {} : result, draw, "Classifying…")}</div>`}`;
}

/** How many rows had each verdict, and how many of the accepted each class. */
function tally(predictions, classes) {
  const byVerdict = Map.groupBy(predictions, ({ verdict }) => verdict);
  const byClass = Map.groupBy(byVerdict.get("accepted") ?? [], (one) => one.class);
  const commonest = [...byClass.keys()].sort((first, second) => byClass.get(second).length - byClass.get(first).length);
  const verdicts = Object.keys(VERDICT_TONES).filter((verdict) => byVerdict.has(verdict));
  return html`
    <div class="legend row">
      ${verdicts.map((verdict) => counted(verdictBadge(verdict), byVerdict.get(verdict).length))}
    </div>
    ${classes.labels.length > 1 && legend(classes, commonest, (label) => byClass.get(label).length)}`;
}

function Results({ model: { version, classes, fetchPart }, answer, ...heading }) {
  const { predictions, policy } = answer;
  // A large green card must not stand for a file in which another row failed.
  const firstFailed = predictions.findIndex(({ verdict }) => verdict !== "accepted");
  const [[explained, setExplained], detail] = [useState(Math.max(firstFailed, 0)), useRef()];
  const { value: acceptance } = useAcceptance(version, fetchPart);
  const [{ contributions: isExplained, claim: isClaimed, keep = {} } = {}] = predictions;
  const classifies = !isOneClass(version);
  const asText = (value) => (typeof value === "object" ? setting(value) : String(value));
  // A file that holds one spectrum is named by itself. Its row is always the first.
  const isByFile = "file" in keep && predictions.every(({ row }) => row === predictions[0].row);
  const [idColumn] = Object.keys(keep);
  const idOf = (one) => idColumn && `${idColumn} ${asText(one.keep[idColumn] ?? "missing")}`;
  const nameRow = (one) => (isByFile ? one.keep.file : join([`Row ${one.row}`, idOf(one)], ", "));

  function explain(at) {
    setExplained(at);
    detail.current.scrollIntoView({ block: "nearest" });
  }

  const why = (one, at) =>
    html`<button class="small" aria-label="Explain ${nameRow(one)}" onClick=${() => explain(at)}>Explain</button>`;
  const copies = Object.keys(keep).map((title) => ({ title, cell: (one) => asText(one.keep[title] ?? "") }));
  // Only an accepted row's class gets its colour, so that no other line looks like a pass.
  function winner({ verdict, novelty, class: nearest }) {
    if (verdict === "accepted") return classes.chip(nearest);
    if (novelty.novel) return "none of these";
    return [verdict === "unclear" ? "perhaps " : "nearest: ", isolated(String(nearest))];
  }
  const probability = (one) =>
    one.verdict === "rejected" ? "–" : percent(one.probabilities[classes.index(one.class)]);
  const columns = [
    !isByFile && { title: "Row", cell: ({ row }) => row },
    copies[0],
    { title: "Verdict", cell: ({ verdict }) => verdictBadge(verdict) },
    isClaimed && { title: "Claim", cell: ({ claim }) => classes.chip(claim.class) },
    classifies && { title: "Class", cell: winner },
    classifies && isExplained && { title: "Probability", kind: "number", cell: probability },
    { title: "Distance", kind: "number", cell: (one) => number(one.distance) },
    { title: "Novelty p-value", kind: "number", cell: (one) => number(one.novelty.p_value, 2) },
    isExplained && { title: unseen("Details"), kind: "number", cell: why },
    ...copies.slice(1),
  ];
  const hint = isExplained || predictions.length === 0 ? "" : "To see why a row gets its verdict, drop a smaller file.";
  const decided = `${count(predictions.length, "row")}, decided by ${describePolicy(version, policy)}.`;
  const text = join([decided, tooFewFor(version, policy.alpha), hint], " ");
  const place = (one) => ({ name: nameRow(one), mark: one.verdict, along: one.plot[0], across: one.plot[1] });
  const againstLimit = () =>
    html`<${Card} title="Against the limit" text="A row beyond it is novel. One within it may still not be accepted.">
      ${acceptancePlot(predictions.map(place), acceptance.limit)}
    <//>`;
  const prediction = predictions[explained];
  const reasons = () =>
    html`<${VerdictCard} title=${nameRow(prediction)} ...${{ answer, prediction, version, classes }} />`;
  return html`
    ${warnings(answer.warnings)}
    <${Card} ...${heading} text=${text}>
      ${answer.reading && describeReading(answer.reading)}${tally(predictions, classes)}
      <${Table} label="Classified rows" columns=${columns} items=${predictions} look="tall" step=${100} />
    <//>
    <div ref=${detail}>${isExplained && reasons()}</div>
    ${isExplained && acceptance && againstLimit()}`;
}

async function startScoring(name, { form, query }) {
  const formats = Object.entries({ csv: "CSV", parquet: "Parquet" });
  const body = html`
    <p>The job goes on if you close this page. Its result waits under Jobs.</p>
    <${Choice} label="Format" name="format" options=${formats} value="csv" />`;
  const { format } = (await ask("Score in the background", body, "Start")) ?? {};
  if (!format) return;
  const job = await call(route("models", name, "score"), { form, query: { ...query, format: [format, query.format] } });
  location.hash = jobLink(job.id);
}

function FileTrial(model) {
  const { name, version } = model;
  const path = route("models", name, "classify");
  const claim = claimField(version);
  // A file has one claim or the other.
  const own = {
    claimed: claim,
    claimed_column: claim && { label: "Column of claims", unset: "None", excludes: "claimed" },
    keep: { label: "Column to copy", unset: "None", hint: "Ids and columns that are no features are copied anyway." },
    resample: RESAMPLE,
  };

  /** Asks for the most that a browser can hold of the answer: all, a little, or nothing. */
  async function classify({ file, keep, claimed, claimed_column, ...reading }, signal) {
    const seen = await call(route("models", name, "preview"), {
      form: { file, ...reading },
      query: { version: version.version },
      signal,
    });
    const copies = [...new Set([keep, ...seen.other_columns].filter(Boolean))].slice(0, MOST_COPIES);
    const options = { ...reading, claimed, claimed_column, keep: copies, outputs: SAVED_OUTPUTS };
    const request = { form: { file }, query: { version: version.version, ...options, log: false } };
    const width = BRIEF_VALUES + 2 * (version.features.length + version.classes.length) + version.unit_classes.length;
    let answer = null;
    if (seen.rows * width <= MOST_VALUES) answer = await classifyExplained(version, path, { ...request, signal });
    else if (seen.rows * BRIEF_VALUES <= MOST_VALUES)
      answer = await call(path, { ...request, query: { ...request.query, outputs: BRIEF_OUTPUTS }, signal });
    const { log } = await call(route("models", name, "monitoring"), { signal });
    return { ...seen, options, request, answer, log };
  }

  function draw({ options, request, answer, log }, files) {
    const saved = `${name}-results.csv`;
    // Labels are sent back by `id`, which only a logged prediction has.
    const logged = { ...request, query: { ...request.query, log: true, outputs: `id,${SAVED_OUTPUTS}` } };
    const tools = html`
      <${Button} task=${() => startScoring(name, request)}>Score as a job<//>
      ${log && html`<${Button} task=${() => download(saved, path, logged)}>Log, and download with ids<//>`}
      <${Button} class="primary" task=${() => download(saved, path, request)}>Download CSV<//>`;
    const heading = { title: `Results for ${files}`, tools };
    const tooLarge = "The file is too large to show here. Download its results, or score it as a job.";
    const results = answer && html`<${Results} model=${model} answer=${answer} ...${heading} />`;
    return html`
      ${results ?? html`<${Card} ...${heading} text=${tooLarge} />`}
      <${CurlCard} model=${model} query=${options} hint="Run it in the file's folder."
        rest="${request.form.file.map(filePart).join(" ")} -H 'Accept: text/csv' -o ${quote(saved)}" />`;
  }

  const { zone, result } = useTrial(`${name} file`, own, classify);
  const hint = "A table, whose columns are matched by name. Or spectra: files, a folder or a zip.";
  return html`<div class="card stack">${zone(hint)}</div>${result(draw)}`;
}

function DriftTrial({ name, version }) {
  const test = (form, signal) =>
    call(route("models", name, "drift"), { form, query: { version: version.version }, signal });
  const { zone, result } = useTrial(`${name} drift`, { group: asInTraining("Group"), resample: RESAMPLE }, test);
  const hint = "Do they still look like the training rows? They need no labels, and nothing is stored.";
  const draw = (answer, files) =>
    html`<${Card} title="Drift in ${files}">${describeReading(answer.reading)}${describeDrift(answer, version)}<//>`;
  return html`<div class="card stack">${zone(hint, "Drop new rows here")}</div>${result(draw)}`;
}

const TRIALS = [
  [RowTrial, "Type a row"],
  [FileTrial, "Drop a file"],
  [DriftTrial, "Check for drift"],
];

export function TryTab(model) {
  const [{ Trial }, update] = useKept(`${model.name} trial`, { Trial: RowTrial });
  return html`
    <${Segments} label="What to classify" options=${TRIALS} value=${Trial} onValue=${(Trial) => update({ Trial })} />
    <${Trial} ...${model} />`;
}
