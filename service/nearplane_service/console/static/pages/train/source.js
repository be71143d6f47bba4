// Choosing the file to train on, and one to validate on.

import { fill, h } from "../../dom.js";
import { action, dropZone, fileButton, fileField, nameFiles, takeDrops } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { Problem } from "../../problem.js";
import { SAMPLES } from "./samples.js";
import { upload } from "./upload.js";

const FORMATS = "CSV, TSV, Excel, Parquet or JSON Lines. Or JCAMP-DX, SPC, OPUS or text spectra, in folders or a zip.";

/** `onChoose(files, preset)` is told of each choice, which only a sample has a preset for. */
export function sourceCard(data, onChoose) {
  function choose(files, preset) {
    const tools = fileButton("Choose another file", choose, { multiple: true });
    fill(element, takeDrops(card({ title: nameFiles(files), tools }, data.content), choose));
    data.focus();
    return onChoose(files, preset);
  }
  const sample = ({ title, make, preset }) => action("button", title, async () => choose([await make()], preset));
  const samples = h("div.row", {}, h("span.muted", {}, "No file at hand? Try a sample:"), SAMPLES.map(sample));
  const element = h("div", {}, h("div.card.stack", {}, dropZone("Drop a file here", FORMATS, choose), samples));
  return element;
}

/** `inherited` gives the training file's options. `onChange` is told of another file, or of another reading. */
export function validationCard(inherited, onChange) {
  const held = upload(onChange);
  const findings = h("div.stack", { hidden: true }, held.content);
  let reading = null;
  function choose(files) {
    findings.hidden = files === null;
    onChange();
    if (files === null) return held.close();
    // These say what the cells mean. The rest is the layout of one file.
    const { missing, below_limit } = inherited();
    reading = held.open(files, { missing, below_limit });
  }
  const hint = "Labelled rows that are scored and plotted, and never steer the fit.";
  const chooser = fileField("Validation file (optional)", hint, choose, { multiple: true });
  return {
    element: h("section.card.stack", { "aria-label": "Validation" }, chooser.element, findings),
    settled: () => reading,
    values() {
      if (findings.hidden) return {};
      if (held.dataset) return { validation: { dataset: held.dataset.id } };
      throw new Problem("unread_validation", "The validation file has not been read. Wait for it, or remove it.");
    },
    close: held.close,
  };
}
