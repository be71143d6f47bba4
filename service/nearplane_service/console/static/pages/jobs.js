// The list of jobs, which keeps itself current.

import { call, pause, route } from "../api.js";
import { fill, h } from "../dom.js";
import { duration, moment, sentence, shorten } from "../format.js";
import { jobLink, modelLink } from "../links.js";
import { action, select } from "../parts/controls.js";
import { STATUSES, cancelJob, isActive, statusBadge } from "../parts/job-status.js";
import { meter, pageHead, table } from "../parts/layout.js";
import { describeScored } from "../parts/scoring.js";
import { empty, failed } from "../parts/states.js";

const PAGE = 50;

function outcome(job) {
  if (isActive(job)) return h("span.row.tight", {}, meter(job.progress), job.stage);
  if (job.error) return h("span.prose", {}, shorten(sentence(job.error.detail), 140));
  if (job.kind === "score")
    return job.result && h("a", { id: `result-${job.id}`, href: jobLink(job.id) }, describeScored(job));
  if (job.version === null) return "";
  if (job.version_deleted) return h("span.muted", {}, `version ${job.version}, since deleted`);
  const link = h(
    "a",
    { id: `version-${job.id}`, href: modelLink(job.model, "overview", job.version) },
    `version ${job.version}`,
  );
  return [link, job.serving && h("span.muted", {}, ", served")];
}

export async function jobsPage({ query, signal }) {
  const [status, cursor] = [query.get("status") ?? "", query.get("cursor")];
  const [list, trouble] = [h("div.stack"), h("div")];
  const linkTo = (fields) => `#/jobs?${new URLSearchParams(fields)}`;
  const cancel = (job) =>
    action("button.small", "Cancel", () => cancelJob(job).then(update), { id: `cancel-${job.id}` });
  const columns = [
    { title: "Job", cell: ({ id }) => h("a", { id: `job-${id}`, href: jobLink(id) }, h("code", {}, id.slice(0, 8))) },
    { title: "Model", cell: (job) => h("b.name", {}, job.model) },
    { title: "Kind", cell: (job) => job.kind },
    { title: "Status", cell: statusBadge },
    { title: "Outcome", isLong: true, cell: outcome },
    { title: "Created", cell: (job) => moment(job.created_at) },
    {
      title: "Took",
      numeric: true,
      cell: (job) => (isActive(job) ? cancel(job) : job.started_at && duration(job.started_at, job.finished_at)),
    },
  ];
  let shown = null;

  function draw({ items, next_cursor: next }) {
    if (items.length === 0 && status)
      return empty(h("h2", {}, `No ${status} jobs`), "Choose another status to see more.");
    if (items.length === 0) {
      return empty(
        h("h2", {}, "No jobs yet"),
        "Every training runs as a job.",
        h("a.button.primary", { href: "#/train" }, "Train a model"),
      );
    }
    const newest = cursor && h("a.button", { href: linkTo({ status }) }, "Newest");
    const older = next && h("a.button", { href: linkTo({ status, cursor: next }) }, "Older");
    return [h("div.card.flush.stacking", {}, table("Jobs", columns, items)), h("div.row.end", {}, newest, older)];
  }

  async function update() {
    const page = await call(route("jobs"), { query: { status, cursor, limit: PAGE }, signal });
    if (JSON.stringify(page) === JSON.stringify(shown)) return;
    shown = page;
    const [focused, scrolled] = [document.activeElement?.id, list.querySelector(".scroll")?.scrollLeft ?? 0];
    fill(list, draw(page)).querySelector(".scroll")?.scrollTo(scrolled, 0);
    document.getElementById(focused)?.focus({ preventScroll: true });
  }

  async function keepCurrent() {
    while (!signal.aborted) {
      await pause(shown.items.some(isActive) ? 1000 : 5000);
      if (document.hidden) continue;
      try {
        await update();
        fill(trouble);
      } catch (error) {
        if (signal.aborted) return;
        fill(trouble, failed(error));
        // Asking again would bring back the dialog for the key that the user has just closed.
        if (error.status === 401) return;
      }
    }
  }

  await update();
  keepCurrent();
  const filter = select([["", "Every status"], ...STATUSES.map((name) => [name, sentence(name)])], status, {
    id: "status",
    "aria-label": "Status",
    onchange: () => (location.hash = linkTo({ status: filter.value })),
  });
  return [pageHead("Jobs", "Every training and scoring, the newest first.", filter), trouble, list];
}
