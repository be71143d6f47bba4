// The file to train on: choosing it, and seeing how it was read.

import { call, route, send } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, number } from "../../format.js";
import { action, dropZone, field, fileButton, form, nameFiles, takeDrops } from "../../parts/controls.js";
import { card, folded, table } from "../../parts/layout.js";
import { describeReading, readingFields } from "../../parts/reading.js";
import { failed, loading, warnings } from "../../parts/states.js";
import { SAMPLES } from "./samples.js";

const PREVIEW_ROWS = 6;
const PREVIEW_COLUMNS = 40;

export const upload = (files, options) => call(route("datasets"), { form: { file: files, ...options } });

/** The console's data sets are its own, and a job keeps a copy. One that is left over does no harm. */
export function discard(dataset) {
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

/** `onChoose(preset)` is told of each new file, and `onRead` of each data set, or of null while there is none. */
export function sourceCard(onChoose, onRead) {
  const reading = readingFields();
  const categorical = h("input", { placeholder: "Names, with commas between" });
  const labels = h("input", { type: "file", onchange: () => read(files) });
  const labelsField = field("Labels file (optional)", labels, "A table with a column “file”, and each file's label.");
  const options = () => ({
    ...reading.values(),
    categorical: categorical.value.split(",").map((name) => name.trim()),
    labels_file: labels.files[0],
  });
  const fields = h("div.fields", {}, reading.fields, field("Columns of categories", categorical));
  const again = form("form.stack", () => read(files), fields, h("div.row", {}, h("button", {}, "Read again")));
  const corrections = folded("Read it differently", again);
  const [element, findings] = [h("div"), h("div.stack", { tabindex: -1 })];
  let [files, dataset, latest] = [null, null, null];

  function choose(chosen, preset) {
    again.reset();
    corrections.open = false;
    labels.value = "";
    labelsField.hidden = chosen.length === 1;
    const tools = fileButton("Choose another file", choose, { multiple: true });
    fill(element, takeDrops(card({ title: nameFiles(chosen), tools }, findings, labelsField, corrections), choose));
    findings.focus({ preventScroll: true });
    onChoose(preset);
    return read(chosen);
  }

  async function read(chosen) {
    discard(dataset);
    [files, dataset] = [chosen, null];
    onRead(null);
    fill(findings, loading("Reading the file…"));
    const attempt = (latest = upload(files, options()));
    try {
      const found = await attempt;
      if (attempt !== latest) return discard(found);
      dataset = found;
    } catch (error) {
      if (attempt !== latest) return;
      corrections.open = error.status === 400 || error.status === 422;
      return fill(findings, failed(error));
    }
    labelsField.hidden = !dataset.reading.files;
    const size = h("b", {}, `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`);
    fill(
      findings,
      h("div.row", {}, size, describeReading(dataset.reading)),
      warnings(dataset.warnings),
      preview(dataset),
    );
    onRead(dataset);
  }

  addEventListener("pagehide", () => discard(dataset));
  // The browser's Back button may revive the page, whose data set is gone by then.
  addEventListener("pageshow", ({ persisted }) => persisted && files && read(files));

  const sample = ({ title, make, preset }) => action("button", title, async () => choose([await make()], preset));
  const hint = "CSV, TSV, Excel, Parquet or JSON Lines. Or JCAMP-DX, SPC, OPUS or text spectra, in folders or a zip.";
  const zone = dropZone("Drop a file here", hint, choose);
  fill(
    element,
    h(
      "div.card.stack",
      {},
      zone,
      h("div.row", {}, h("span.muted", {}, "No file at hand? Try a sample:"), SAMPLES.map(sample)),
    ),
  );
  function abandon() {
    discard(dataset);
    [files, dataset, latest] = [null, null, null];
  }
  return { element, options, abandon };
}
