// The list of jobs and the page of one, which both keep themselves current.

import { call, download, events, isRefusal, route } from "../api.js";
import { count, duration, jobLink, modelLink, moment, number, sentence, shorten, trainLink } from "../format.js";
import { Button, Select, askToDestroy } from "../parts/controls.js";
import { describeReading } from "../parts/files.js";
import {
  Card,
  PageHead,
  Table,
  answeredPage,
  badge,
  facts,
  failure,
  notice,
  pager,
  placeholder,
  toast,
  warnings,
} from "../parts/layout.js";
import { insistence, isIncompatible } from "../parts/releases.js";
import { learningCurves } from "../plots/performance.js";
import { html, pause, refresh, useAnswer, useCount, useState, useStateFor, useTask } from "../view.js";

const PAGE = 50;
const TONES = { queued: "", running: "accent", succeeded: "good", failed: "bad", cancelled: "" };
const STATUSES = [["", "Every status"], ...Object.keys(TONES).map((name) => [name, sentence(name)])];
const TITLES = { train: "Training", score: "Scoring", transfer: "Transfer" };

const isActive = (job) => job.status === "queued" || job.status === "running";
const isHeld = (job) => !job.serving && job.warnings.some(({ code }) => code === "version_held");
const hasExpired = ({ result }) => Date.parse(result.expires_at) <= Date.now();
const statusBadge = (job) => (isHeld(job) ? badge("held", "warn") : badge(job.status, TONES[job.status]));
const cancel = (job) => call(route("jobs", job.id, "cancel"), { method: "POST" }).then(refresh);
const versionLink = (job) => modelLink(job.model, "overview", job.version);

function describeScored(job) {
  const text = `${count(job.result.rows, "row")} scored with version ${job.version}`;
  return hasExpired(job) ? `${text}; the result is no longer kept` : text;
}

function outcome(job) {
  if (isActive(job)) return html`<span class="row"><progress value=${job.progress} />${job.stage}</span>`;
  if (job.error) return html`<span class="prose">${shorten(sentence(job.error.detail), 140)}</span>`;
  if (job.kind === "score") return job.result && html`<a href=${jobLink(job.id)}>${describeScored(job)}</a>`;
  if (job.version === null) return "";
  if (job.version_deleted) return html`<span class="muted">version ${job.version}, since deleted</span>`;
  return html`<a href=${versionLink(job)}>version ${job.version}</a>${job.serving && ", served"}`;
}

function timeTaken(job) {
  if (isActive(job)) return html`<${Button} class="small" id="cancel-${job.id}" task=${() => cancel(job)}>Cancel<//>`;
  return job.started_at && duration(job.started_at, job.finished_at);
}

const COLUMNS = [
  { title: "Job", cell: ({ id }) => html`<a href=${jobLink(id)}><code>${id.slice(0, 8)}</code></a>` },
  { title: "Model", cell: (job) => html`<b class="name">${job.model}</b>` },
  { title: "Kind", cell: (job) => job.kind },
  { title: "Status", cell: statusBadge },
  { title: "Outcome", kind: "long", cell: outcome },
  { title: "Created", cell: (job) => moment(job.created_at) },
  { title: "Took", kind: "number", cell: timeTaken },
];

export function JobsPage({ query }) {
  const [status, cursor] = [query.get("status") ?? "", query.get("cursor")];
  const [{ page, error }, setLatest] = useState({});
  const go = (fields) => (location.hash = `#/jobs?${new URLSearchParams(fields)}`);

  async function keepCurrent(signal) {
    for (let last = page; !signal.aborted; await pause(last?.items.some(isActive) ? 1000 : 5000)) {
      if (document.hidden && last) continue;
      try {
        last = await call(route("jobs"), { query: { status, cursor, limit: PAGE }, signal });
        setLatest({ page: last });
      } catch (fault) {
        if (!signal.aborted) setLatest({ page: last, error: fault });
        // Asking again would bring back the dialog for the key that the user has just closed.
        if (isRefusal(fault)) return;
      }
    }
  }

  function draw({ items, next_cursor: next }) {
    const list = html`<div class="card stacking"><${Table} label="Jobs" columns=${COLUMNS} items=${items} /></div>`;
    return html`
      <${PageHead} title="Jobs" text="Every training, scoring and transfer, the newest first.">
        <${Select} aria-label="Status" options=${STATUSES} value=${status} onValue=${(one) => go({ status: one })} />
      <//>
      ${error && failure(error)}${items.length > 0 ? list : placeholder(`There are no ${status} jobs.`)}
      ${pager(cursor, next, (to) => go({ status, cursor: to ?? "" }))}`;
  }

  useTask(keepCurrent, [status, cursor, useCount("refresh")]);
  return answeredPage({ value: page, error: !page && error }, draw);
}

function scoredEnding(job) {
  if (hasExpired(job)) return html`<p>${describeScored(job)}.</p>`;
  const { format, bytes, expires_at: end } = job.result;
  const path = route("jobs", job.id, "result");
  async function remove() {
    if (await askToDestroy("Delete the result?", "To get it back, you would have to score the file again.", "Delete"))
      await call(path, { method: "DELETE" }).then(refresh);
  }
  const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${number(bytes / 1e6)} MB`;
  return html`
    <p>${describeScored(job)}. The result has ${size}, and is kept until ${moment(end)}.</p>
    <div class="row">
      <${Button} class="primary" task=${() => download(`${job.model}-results.${format}`, path)}>
        Download ${format === "csv" ? "CSV" : "Parquet"}
      <//>
      <${Button} task=${remove}>Delete the result<//>
    </div>`;
}

function ending(job, opens) {
  const fault = job.error ? failure(job.error) : html`<p>The job was cancelled.</p>`;
  if (job.kind === "score") return job.result ? scoredEnding(job) : fault;
  if (job.version_deleted) return html`<p>The job made version ${job.version}, which has since been deleted.</p>`;
  if (job.status === "succeeded")
    return html`<div class="row">
      <p>Version ${job.version} is ready${job.serving ? ", and is served" : isHeld(job) && ", but is held"}.</p>
      <a class="button primary" href=${versionLink(job)}>See the model</a>
    </div>`;
  const isRefused = job.error && isIncompatible(job.error);
  const resend = isRefused && insistence.get(job.id);
  return html`
    ${fault}
    ${isRefused && html`<p>Nothing was changed. To leave its callers as they are, first pin the served version.</p>`}
    <div class="row">
      ${job.kind === "train" && html`<a class="button" href=${trainLink({ name: job.model })}>Train again</a>`}
      ${opens && job.kind === "transfer" && html`<button onClick=${() => history.back()}>Back to the form</button>`}
      ${resend && html`<${Button} task=${resend}>${sentence(job.kind)} anyway<//>`}
    </div>`;
}

const progress = (job) => html`
  <div class="row apart">
    <p><b>${Math.floor(job.progress * 100)}%</b> <span role="status">${sentence(job.stage)}</span></p>
    <${Button} task=${() => cancel(job)}>Cancel the job<//>
  </div>
  <progress max="1" value=${job.progress} aria-label="Progress" />`;

/** It `opens` the version that it makes. */
function FollowedJob({ first, opens }) {
  const [job, setJob] = useStateFor(first, [first]);
  const [[points, setPoints], [trouble, setTrouble]] = [useState([]), useState(null)];

  function finish(ended) {
    if (ended.status !== "succeeded" || ended.version_deleted || !opens) return;
    toast(`Version ${ended.version} of ${ended.model} is ${isHeld(ended) ? "held, and not served" : "ready"}.`);
    location.replace(versionLink(ended));
  }

  /** A job outlasts a restart of the service, so a broken stream is opened again. It starts from the first point. */
  async function follow(signal) {
    for (; !signal.aborted; await pause(1500)) {
      try {
        for await (const [name, data] of events(route("jobs", first.id, "events"), signal)) {
          setTrouble(null);
          if (name === "point")
            setPoints((before) => (data.epoch <= before.at(-1)?.epoch ? before : [...before, data]));
          else setJob(data);
          if (name === "end") return finish(data);
        }
      } catch (error) {
        if (signal.aborted) return;
        if (isRefusal(error)) return setTrouble(failure(error));
      }
      setTrouble(notice("The connection is lost. The job is safe, and this page keeps trying.", "warn"));
    }
  }

  useTask(follow, [first]);
  const about = facts([
    ["Job", html`<code>${job.id}</code>`],
    job.kind === "score" && ["Version", job.version],
    ["Created", moment(job.created_at)],
    job.started_at && job.finished_at && ["Took", duration(job.started_at, job.finished_at)],
    job.label !== null && ["Label", job.label],
    job.reading && ["File", describeReading(job.reading)],
  ]);
  const curves = () =>
    html`<${Card} title="Learning curves" text="For a blend, they are those of its flats alone.">
      ${learningCurves(points)}
    <//>`;
  return html`
    <${PageHead} title="${TITLES[job.kind]} job for ${job.model}">${statusBadge(job)}<//>
    ${trouble}
    <section class="card stack" aria-label="Progress">${isActive(job) ? progress(job) : ending(job, opens)}</section>
    ${points.length > 0 && curves()}
    <${Card} title="Details">${warnings(job.warnings)}${about}<//>`;
}

export function JobPage({ id, query }) {
  const job = useAnswer((signal) => call(route("jobs", id), { signal }), [useCount("refresh")]);
  return answeredPage(job, (first) => html`<${FollowedJob} first=${first} opens=${query.has("open")} />`);
}
