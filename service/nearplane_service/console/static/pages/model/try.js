// Classifying with a version: a typed row, or a file. And testing a file for drift.

import { call, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { segments } from "../../parts/controls.js";
import { driftTrial } from "./try-drift.js";
import { fileTrial } from "./try-file.js";
import { rowTrial } from "./try-row.js";

const TRIALS = {
  row: ["Type a row", rowTrial],
  file: ["Drop a file", fileTrial],
  drift: ["Check for drift", driftTrial],
};

// What was entered for a model, so that another of its versions can be tried on the same. Never a result.
let entered = null;

/** The page works without this, so a failure is passed over. */
function logNotice({ model, signal }) {
  const place = h("div");
  const text = "The prediction log is on. Rows count as traffic there each time that they are classified or downloaded here.";
  call(route("models", model.name, "monitoring"), { signal }).then(
    ({ log }) => fill(place, log && h("p.notice", {}, text)),
    () => {},
  );
  return place;
}

export function tryTab(context) {
  const { model, version } = context;
  if (entered?.model !== model.name) entered = { model: model.name, shown: "row", row: {}, file: {}, drift: {} };
  // A copied request follows whatever is served, unless another version is being tried.
  const copiedQuery = version.version === model.serving_version ? {} : { version: version.version };
  const trials = Object.entries(TRIALS);
  const draw = (key) => TRIALS[key][1]({ ...context, copiedQuery }, entered[key]);
  const panes = trials.map(([key]) => h("div.stack", {}, key !== "drift" && draw(key)));
  function show(chosen) {
    entered.shown = chosen;
    trials.forEach(([key], at) => {
      panes[at].hidden = key !== chosen;
      if (key === chosen && !panes[at].firstChild) fill(panes[at], draw(key));
    });
  }
  show(entered.shown);
  const choices = trials.map(([key, [text]]) => [key, text]);
  return [h("div.row", {}, segments("What to classify", choices, entered.shown, show)), logNotice(context), panes];
}
