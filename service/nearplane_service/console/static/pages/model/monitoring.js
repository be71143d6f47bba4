// A model's prediction log: its settings, what it shows over time, and the labels that came later.

import { call, isUnanswered, route, submitTraining, tolerate } from "../../api.js";
import { count, join, number, percent, total, trainLink, whole } from "../../format.js";
import { legend } from "../../parts/classes.js";
import { Button, Entry, Form, Segments, askToDestroy } from "../../parts/controls.js";
import { DropZone } from "../../parts/files.js";
import { Card, Folded, Table, answered, failure, notice, placeholder, toast, warnings } from "../../parts/layout.js";
import { startJob } from "../../parts/releases.js";
import { VERDICT_TONES, briefScores, headline, isOneClass, shareColumns } from "../../parts/scores.js";
import { confusionPlot } from "../../plots/performance.js";
import { DAY, HOUR, accuracyPlot, classPlot, driftPlot, iso, verdictPlot, volumePlot } from "../../plots/timeline.js";
import { html, refresh, useAnswer, useKept, useState, useStateFor, useTask } from "../../view.js";
import { describeDrift, findingOf } from "./drift.js";
import { describePolicy } from "./policy.js";

const PERIODS = [
  [{ step: HOUR, steps: 24 }, "24 hours"],
  [{ step: DAY, steps: 7 }, "7 days"],
  [{ step: DAY, steps: 30 }, "30 days"],
  [{ step: DAY }, "All"],
];
const MOST_TESTS = 40;
const MOST_CLASSES = 30;
const LIVE_VERDICTS = {
  accepted: "Accepted",
  unclear: "Unclear",
  rejected: "Rejected",
  right_when_accepted: "Right when accepted",
};

function settingsCard(name, { log, sample, retention_days: days }) {
  const path = route("models", name, "monitoring");
  const put = (json) => call(path, { method: "PUT", json }).then(refresh);
  const shown = { sample: number(100 * sample, 6), days: String(days) };

  /** Only what was edited is sent, since the rest may have been changed elsewhere. */
  async function save(typed) {
    const edited = (field, unit = 1) => (typed[field] === shown[field] ? undefined : Number(typed[field]) / unit);
    const json = { sample: edited("sample", 100), retention_days: edited("days") };
    const loss = `Rows and labels of ${name} older than ${count(Number(typed.days), "day")} are removed now, for good.`;
    const isShorter = json.retention_days < (await call(path)).retention_days;
    if (isShorter && !(await askToDestroy("Keep rows for less time?", loss, "Shorten"))) return;
    await put(json);
    toast("Saved.");
  }

  async function erase() {
    const loss = "The log is turned off, and all of its rows and labels are removed, for good.";
    if (await askToDestroy(`Erase the log of ${name}?`, loss, "Erase"))
      await call(path, { method: "DELETE" }).then(refresh);
  }

  const share = sample === 1 ? "Every prediction is" : `${shown.sample}% of the predictions are`;
  const text = log
    ? `On. ${share} kept for ${count(days, "day")}, with the row's values and an id for its label.`
    : "Off. Turn it on to see volume, verdicts, drift and live accuracy. It stores the rows that callers send.";
  const toggle = html`<${Button} class=${log ? null : "primary"} task=${() => put({ log: !log })}>
    ${log ? "Turn off" : "Turn on"}
  <//>`;
  const entry = (label, field, max) =>
    html`<${Entry} label=${label} name=${field} value=${shown[field]} type="number" min="0" max=${max} step="any"
      required />`;
  return html`<${Card} title="Prediction log" text=${text} tools=${toggle}>
    <${Folded} title="Settings">
      <${Form} task=${save}>
        <div class="fields">
          ${entry("Percent of predictions to log", "sample", 100)}${entry("Days to keep them", "days", 36_500)}
        </div>
        <div class="row"><button>Save</button><${Button} task=${erase}>Erase the log<//></div>
      <//>
    <//>
  <//>`;
}

function DriftCard({ name, state, version, period }) {
  const { traffic, since, span } = period;
  const test = (query, signal) => call(route("models", name, "drift"), { query, signal });
  const [{ tests, error }, setTested] = useStateFor({ tests: [] }, [period]);

  // One at a time, the newest first: the service has answers to give meanwhile.
  async function testEachStep(signal) {
    const steps = traffic
      .filter((item) => state.numbers.includes(item.version))
      .slice(-MOST_TESTS)
      .reverse();
    const done = [];
    try {
      for (const { start, version: number } of steps) {
        const query = { since: start, until: iso(Date.parse(start) + span.step), version: number };
        const found = await test(query, signal).catch(tolerate("not_recorded"));
        if (found?.rows > 0) done.push({ ...found, start, finding: findingOf(found) });
        setTested({ tests: [...done] });
      }
    } catch (fault) {
      if (!signal.aborted) setTested({ tests: done, error: fault });
    }
  }

  useTask(testEachStep, [period]);
  const hasAnswered = traffic.some((item) => item.version === version.version);
  const overall = useAnswer((signal) => hasAnswered && test({ since, version: version.version }, signal), [period]);
  const drawOverall = (found) =>
    found ? describeDrift(found, version) : placeholder("This version has answered none of these rows.");
  const step = span.step === HOUR ? "hour" : "day";
  const text = `The rows of each ${step}, against the training rows of the version that answered them.`;
  return html`<${Card} title="Drift" text=${text}>
    ${driftPlot(tests, span)}${error && failure(error)}
    <h3>Version ${version.version}, over the whole period</h3>
    ${answered(overall, drawOverall)}
  <//>`;
}

/** By model, the data set of a training whose answer was lost, which must be asked for again in the same words. */
const attempts = new Map();

/** A version that kept its rows grows by the labelled ones. */
function Learning({ name, version }) {
  async function submit(query) {
    if (!attempts.has(name)) attempts.set(name, (await call(route("datasets"), { json: { feedback: name } })).id);
    const dataset = attempts.get(name);
    try {
      return await submitTraining(name, { dataset, extend: version.version }, query);
    } finally {
      // A job has a copy of its own.
      if (!isUnanswered(name)) {
        attempts.delete(name);
        call(route("datasets", dataset), { method: "DELETE" }).catch(() => {});
      }
    }
  }

  const about = `It learns the rows of version ${version.version}, and every labelled row that this has not learnt.`;
  const extend = () => startJob(name, submit, { verb: "Train", about });
  const ask = (signal) =>
    version.dataset &&
    call(route("datasets", version.dataset), { signal, isOptional: true }).catch(tolerate("unknown_dataset"));
  const keepsNone = useAnswer(ask, []).value === null;
  const wayOn = keepsNone
    ? html`<a class="button primary" href=${trainLink({ name, like: version.version, keep: true })}>
      ${version.transfer ? "Train on this instrument" : "Add the first table again"}
    </a>`
    : html`<${Button} class="primary" task=${extend}>Train with these rows<//>`;
  const reason =
    `Version ${version.version} kept no rows, so these can't be added to them. ` +
    `Train on ${version.transfer ? "labelled spectra" : "its table again"}, and keep the rows. Then come back here.`;
  return html`${keepsNone && notice(reason)}<div class="row">${wayOn}</div>`;
}

function AccuracyCard({ name, versions, version, period }) {
  const path = route("models", name, "feedback");
  const [files, setFiles] = useState(null);
  const receipt = useAnswer((signal) => files && call(path, { form: { file: files }, signal }), [files]);
  const scores = useAnswer(
    (signal) => call(path, { query: { since: period.since }, signal }),
    [period, receipt.value ?? null],
  );

  function draw(live) {
    if (live.rows === 0) return [warnings(live.warnings), placeholder("None of these rows has a label yet.")];
    const trained = (one) => versions.find((known) => known.version === one.version);
    const items = live.versions.map((one) => ({ ...one, ...one.verdicts })).reverse();
    const columns = [
      { title: "Version", cell: (one) => one.version },
      { title: "Labels", kind: "number", cell: ({ rows }) => whole(rows) },
      { title: "Live score", cell: (one) => briefScores(trained(one) ?? version, one, true) },
      ...shareColumns(LIVE_VERDICTS, items),
      { title: "At training", cell: (one) => (trained(one) ? headline(trained(one)) : "since deleted") },
    ];
    return html`
      ${warnings(live.warnings)}${accuracyPlot(live.days, period.span.first)}
      <${Table} label="Live scores by version" columns=${columns} items=${items} look="wrapping" />
      <${Folded} title="Confusion matrix">${confusionPlot(live.confusion)}<//>
      <${Learning} name=${name} version=${version} />`;
  }

  const thanks = (taken) =>
    taken && [html`<p role="status">Took ${count(taken.accepted, "label")}.</p>`, warnings(taken.warnings)];
  const hint = `A table with the predictions' “id”, and the true class as “${version.label ?? "label"}”.`;
  return html`<${Card} title="Live accuracy"
    text="The answers that were served, against the labels that came later, by the day of the prediction.">
    ${answered(scores, draw)}
    <${DropZone} text="Drop labels here" hint=${hint} onFiles=${setFiles} />
    ${files && answered(receipt, thanks, "Sending the labels…")}
  <//>`;
}

function overview(model, period) {
  const { traffic, since, span } = period;
  if (traffic.length === 0)
    return placeholder(`No logged rows${since ? " in this period" : ""}. New ones show within seconds.`);
  const rows = total(traffic, (item) => item.rows);
  const share = (verdict) => `${percent(total(traffic, (item) => item.verdicts[verdict]) / rows)} ${verdict}`;
  const counts = traffic.flatMap((item) => item.classes);
  const byClass = Map.groupBy(counts, (one) => one.class);
  const rowsOf = (label) => total(byClass.get(label), (one) => one.rows);
  const labels = [...byClass.keys()].sort((one, other) => rowsOf(other) - rowsOf(one)).slice(0, MOST_CLASSES);
  const classesCard = html`<${Card} title="Nearest classes" text="Rows that were not accepted count here too.">
    ${legend(model.classes, labels)}${classPlot(traffic, span, model.classes, labels)}
  <//>`;
  const verdicts =
    `${join(Object.keys(VERDICT_TONES).map(share), ", ")}. Version ${model.version.version} now decides by ` +
    `${describePolicy(model.version, model.version.policy)}, unless a request says otherwise.`;
  return html`
    <div class="halves">
      <${Card} title="Volume" text="${count(rows, "logged row")}.">${volumePlot(traffic, span)}<//>
      <${Card} title="Verdicts" text=${verdicts}>${verdictPlot(traffic, span)}<//>
    </div>
    ${!isOneClass(model.version) && classesCard}
    <${DriftCard} ...${model} period=${period} />
    <${AccuracyCard} ...${model} period=${period} />`;
}

export function MonitoringTab(model) {
  const { name, versions } = model;
  const [{ chosen }, update] = useKept("period", { chosen: PERIODS[1][0] });

  async function readPeriod(signal) {
    const { step, steps } = chosen;
    const start = steps && (Math.floor(Date.now() / step) - steps + 1) * step;
    const since = start && iso(start);
    const { items } = await call(route("models", name, "traffic"), {
      query: { since, step: step === HOUR ? "hour" : "day" },
      signal,
    });
    return { traffic: items, since, span: { first: start ?? Date.parse(items[0]?.start), step } };
  }

  // A refresh of the page brings its versions anew.
  const settings = useAnswer((signal) => call(route("models", name, "monitoring"), { signal }), [versions]);
  return html`
    ${answered(settings, (found) => settingsCard(name, found))}
    <div class="row">
      <${Segments} label="Period" options=${PERIODS} value=${chosen}
        onValue=${(period) => update({ chosen: period })} />
      <button onClick=${refresh}>Refresh</button><span class="muted">Times are UTC.</span>
    </div>
    ${answered(useAnswer(readPeriod, [chosen, versions]), (period) => overview(model, period))}`;
}
