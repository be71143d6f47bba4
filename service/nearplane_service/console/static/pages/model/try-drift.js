// Testing a file for drift.

import { call, route } from "../../api.js";
import { h } from "../../dom.js";
import { dropZone, field, nameFiles, select } from "../../parts/controls.js";
import { describeDrift } from "../../parts/drift.js";
import { card } from "../../parts/layout.js";
import { describeReading, readingOptions } from "../../parts/reading.js";
import { slot, warnings } from "../../parts/states.js";
import { LABELS } from "../../wording.js";

/** `entered` holds the files and their options, from one version to the next. */
export function driftTrial({ model, version, signal }, entered) {
  const given = entered.options ?? {};
  const group = h("input", { placeholder: "As in training", value: given.group });
  const resample = select(Object.entries({ "": "Refuse", true: "Resample onto the model's axis" }), given.resample);
  const reading = readingOptions("Options", "Apply", load, [field(LABELS.group, group), field(LABELS.resample, resample)]);
  const result = slot(signal);

  async function test(signal) {
    const { files, options } = entered;
    const request = { form: { file: files, ...options }, query: { version: version.version }, signal };
    const answer = await call(route("models", model.name, "drift"), request);
    reading.follow({ reading: answer.reading, sheets: [] });
    const heading = { title: `Drift in ${nameFiles(files)}` };
    return [warnings(answer.warnings), card(heading, describeReading(answer.reading), describeDrift(answer))];
  }

  function load() {
    entered.options = { ...reading.values(), group: group.value, resample: resample.value };
    result.clear();
    const attempt = (signal) => test(signal).catch((error) => Promise.reject(reading.pointAt(error)));
    if (entered.files) result.load(attempt, `Testing ${nameFiles(entered.files)}…`);
  }

  function choose(files) {
    // How one file was read says nothing about another.
    if (entered.files && nameFiles(files) !== nameFiles(entered.files)) reading.set({});
    entered.files = files;
    load();
  }

  reading.set(given);
  load();
  const hint = "Do they still look like the training rows? They need no labels, and nothing is stored.";
  return [h("div.card.stack", {}, dropZone("Drop new rows here", hint, choose), reading.element), result.element];
}
