// Files as a data set of the console's own: how they were read, and the options that say otherwise.

import { call, route, send } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, number } from "../../format.js";
import { fileField } from "../../parts/controls.js";
import { table } from "../../parts/layout.js";
import { describeReading, readingOptions } from "../../parts/reading.js";
import { failed, loading, warnings } from "../../parts/states.js";

const PREVIEW_ROWS = 6;
const PREVIEW_COLUMNS = 40;

/** A job keeps a copy. One that is left over does no harm. */
function discard(dataset) {
  if (dataset) send(route("datasets", dataset.id), { method: "DELETE", keepalive: true }).catch(() => {});
}

function preview({ columns, preview: rows }) {
  const text = (value) =>
    value === null ? h("i.muted", {}, "missing") : typeof value === "number" ? number(value, 8) : value;
  const shown = columns.map(({ name, kind }, at) => ({
    title: name,
    numeric: kind === "numeric",
    cell: (row) => text(row[at]),
  }));
  // The last columns stay, since the label is usually among them.
  const skipped = shown.length - PREVIEW_COLUMNS;
  if (skipped > 1)
    shown.splice(PREVIEW_COLUMNS - 5, skipped, { title: `${count(skipped, "more column")}`, cell: () => "…" });
  return h("div.preview", {}, table("The first rows", shown, rows.slice(0, PREVIEW_ROWS)));
}

function describe(dataset) {
  const size = h("b", {}, `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`);
  // What is said of one column belongs where the columns are chosen.
  const general = dataset.warnings.filter(({ column }) => !column);
  return [h("div.row", {}, size, describeReading(dataset.reading)), warnings(general), preview(dataset)];
}

/**
 * `dataset` is only ever what the files and options on the page give: it is null from a change until they are read.
 * `onChange(isReading)` is told whenever it changes.
 */
export function upload(onChange) {
  const reading = readingOptions("Read it differently", "Read again", read);
  const labels = fileField("Labels file (optional)", "A table with a column “file”, and each file's label.", (chosen) => {
    labelsFile = chosen?.[0];
    read();
  });
  const findings = h("div.stack", { tabindex: -1 });
  let [files, labelsFile, dataset, latest] = [null, null, null, null];

  function forget() {
    discard(dataset);
    dataset = latest = null;
  }

  async function read() {
    forget();
    findings.ariaBusy = "true";
    onChange(true);
    const form = { file: files, labels_file: labelsFile, ...reading.values(), lenient: true };
    const attempt = (latest = call(route("datasets"), { form }));
    try {
      const found = await attempt;
      if (attempt !== latest) return discard(found);
      dataset = found;
      labels.element.hidden = !found.reading.files;
      reading.follow(found);
      fill(findings, describe(found));
    } catch (error) {
      if (attempt !== latest) return;
      fill(findings, failed(reading.pointAt(error)));
    }
    findings.ariaBusy = null;
    onChange(false);
  }

  addEventListener("pagehide", () => discard(dataset));
  // The browser's Back button may revive the page, whose data set is gone by then.
  addEventListener("pageshow", ({ persisted }) => persisted && files && read());

  return {
    content: [findings, labels.element, reading.element],
    get dataset() {
      return dataset;
    },
    options: reading.values,
    focus: () => findings.focus({ preventScroll: true }),
    /** Nothing stays of the files before. */
    open(chosen, options) {
      [files, labelsFile] = [chosen, null];
      labels.clear();
      labels.element.hidden = files.length === 1;
      reading.set(options);
      fill(findings, loading("Reading the file…"));
      return read();
    },
    close() {
      forget();
      files = null;
    },
  };
}
