// One job, followed live.

import { call, events, pause, route } from "../api.js";
import { fill, h } from "../dom.js";
import { duration, moment, sentence } from "../format.js";
import { jobLink, modelLink, trainLink } from "../links.js";
import { isIncompatible } from "../parts/compatibility.js";
import { action } from "../parts/controls.js";
import { cancelJob, isActive, statusBadge } from "../parts/job-status.js";
import { card, facts, pageHead } from "../parts/layout.js";
import { describeReading } from "../parts/reading.js";
import { scoredEnding } from "../parts/scoring.js";
import { failed, toast, warnings } from "../parts/states.js";
import { learningCurves } from "../plots/curves.js";
import { Problem } from "../problem.js";
import { insistence } from "./train/submit.js";

function ending(job) {
  const fault = job.error && failed(new Problem(job.error.code, job.error.detail));
  if (job.kind === "score") return fault ?? (job.result ? scoredEnding(job) : h("p", {}, "The job was cancelled."));
  if (job.version_deleted) return h("p", {}, `The job made version ${job.version}, which has since been deleted.`);
  if (job.status === "succeeded") {
    const text = `Version ${job.version} is ready${job.serving ? ", and is served" : ""}.`;
    return h(
      "div.row",
      {},
      h("p", {}, text),
      h("a.button.primary", { href: modelLink(job.model, "overview", job.version) }, "See the model"),
    );
  }
  const reason = fault ?? h("p", {}, "The job was cancelled, and made no version.");
  const isRefused = job.error && isIncompatible(job.error);
  const resend = isRefused && insistence.get(job.id);
  const insist = async () => (location.hash = `${jobLink((await resend()).id)}?open`);
  const again = h("a.button", { href: trainLink(job.model) }, "Train again");
  return [
    reason,
    isRefused && h("p", {}, "Nothing was changed. To leave its callers as they are, first pin the served version."),
    h("div.row", {}, again, resend && action("button", "Train anyway", insist)),
  ];
}

function details(job) {
  return facts([
    ["Job", h("code", {}, job.id)],
    job.kind === "score" && ["Version", String(job.version)],
    ["Created", moment(job.created_at)],
    job.started_at && job.finished_at && ["Took", duration(job.started_at, job.finished_at)],
    job.label !== null && ["Label", job.label],
    job.reading && ["File", describeReading(job.reading)],
  ]);
}

export async function jobPage(id, { query, signal }) {
  let job = await call(route("jobs", id), { signal });
  const points = [];
  const curves = learningCurves(points);
  const [status, stage, share] = [h("span"), h("span", { role: "status" }), h("b")];
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const cancel = action("button", "Cancel the job", async () => show(await cancelJob(job)));
  const running = h("div.stack", {}, h("div.row.apart", {}, h("p", {}, share, " ", stage), cancel), bar);
  const [outcome, about, trouble] = [h("div.stack"), h("div.stack"), h("div")];
  const curveText = "For a blend, they are those of its flats alone.";
  const curveCard = card({ title: "Learning curves", text: curveText }, curves.element);

  function show(current) {
    job = current;
    fill(status, statusBadge(job));
    running.hidden = !isActive(job);
    bar.value = job.progress;
    share.textContent = `${Math.floor(job.progress * 100)}%`;
    if (stage.textContent !== sentence(job.stage)) stage.textContent = sentence(job.stage);
    if (!isActive(job) && !outcome.firstChild) fill(outcome, ending(job));
    curveCard.hidden = points.length === 0;
    fill(about, warnings(job.warnings), details(job));
  }

  function addPoint(point) {
    // A new connection starts from the first point again.
    if (point.epoch <= points.at(-1)?.epoch) return;
    points.push(point);
    curveCard.hidden = false;
    curves.redraw();
  }

  function finish() {
    if (job.status !== "succeeded" || job.version_deleted || !query.has("open")) return;
    toast(`Version ${job.version} of ${job.model} is ready.`);
    location.replace(modelLink(job.model, "overview", job.version));
  }

  /** A job outlasts a restart of the service, so a broken stream is opened again. */
  async function follow() {
    while (!signal.aborted) {
      try {
        for await (const [name, data] of events(route("jobs", id, "events"), signal)) {
          fill(trouble);
          if (name === "point") addPoint(data);
          else show(data);
          if (name === "end") return finish();
        }
      } catch (error) {
        if (signal.aborted) return;
        if (error.status >= 400 && error.status < 500) return fill(trouble, failed(error));
      }
      fill(
        trouble,
        h("p.notice.warn", { role: "status" }, "The connection is lost. The job is safe, and this page keeps trying."),
      );
      await pause(1500);
    }
  }

  show(job);
  follow();
  return [
    pageHead(`${job.kind === "score" ? "Scoring job" : "Job"} for ${job.model}`, null, status),
    trouble,
    h("section.card.stack", { "aria-label": "Progress" }, running, outcome),
    curveCard,
    card({ title: "Details" }, about),
  ];
}
