// Classifying with a version: a typed row, or a file.

import { h } from "../../dom.js";
import { segments } from "../../parts/controls.js";
import { fileTrial } from "./try-file.js";
import { rowTrial } from "./try-row.js";

export function tryTab(context) {
  const { model, version } = context;
  // A copied request follows whatever is served, unless another version is being tried.
  const copiedQuery = version.version === model.serving_version ? {} : { version: version.version };
  const [row, file] = [rowTrial, fileTrial].map((trial) => h("div.stack", {}, trial({ ...context, copiedQuery })));
  const show = (chosen) => [row, file].forEach((pane) => (pane.hidden = pane !== chosen));
  show(row);
  return [
    h(
      "div.row",
      {},
      segments(
        "What to classify",
        [
          [row, "Type a row"],
          [file, "Drop a file"],
        ],
        row,
        show,
      ),
    ),
    row,
    file,
  ];
}
