// Scoring as a job: starting one, and its result.

import { call, route, send } from "../api.js";
import { h, saveFile } from "../dom.js";
import { count, moment, number } from "../format.js";
import { jobLink, refresh } from "../links.js";
import { action, field, select } from "./controls.js";
import { ask } from "./dialogs.js";

const FORMATS = { csv: "CSV", parquet: "Parquet" };

/** `request` is that of a classify call with files. */
export async function startScoring(name, { form, query }) {
  const format = select(Object.entries(FORMATS));
  const text = "The job goes on if you close this page. Its result waits under Jobs.";
  if (!(await ask("Score in the background", [h("p", {}, text), field("Format", format)], "Start"))) return;
  const job = await call(route("models", name, "score"), { form: { ...form, format: format.value }, query });
  location.hash = jobLink(job.id);
}

const hasExpired = ({ result }) => Date.parse(result.expires_at) <= Date.now();

export function describeScored(job) {
  const text = `${count(job.result.rows, "row")} scored with version ${job.version}`;
  return hasExpired(job) ? `${text}; the result is no longer kept` : text;
}

export function scoredEnding(job) {
  if (hasExpired(job)) return h("p", {}, `${describeScored(job)}.`);
  const { format, bytes, expires_at: end } = job.result;
  const path = route("jobs", job.id, "result");

  async function save() {
    const content = await (await send(path, { accept: "*/*" })).blob();
    // The mark tells a spreadsheet that the text is UTF-8.
    saveFile(new Blob([format === "csv" ? "\ufeff" : "", content]), `${job.model}-results.${format}`);
  }

  async function remove() {
    const loss = h("p", {}, "To get it back, you would have to score the file again.");
    if (await ask("Delete the result?", loss, "Delete", { destroys: true }))
      await call(path, { method: "DELETE" }).then(refresh);
  }

  const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${number(bytes / 1e6)} MB`;
  return [
    h("p", {}, `${describeScored(job)}. The result has ${size}, and is kept until ${moment(end)}.`),
    h(
      "div.row",
      {},
      action("button.primary", `Download ${FORMATS[format]}`, save),
      action("button", "Delete the result", remove),
    ),
  ];
}
