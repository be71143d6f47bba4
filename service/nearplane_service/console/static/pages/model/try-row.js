// Classifying one typed or pasted row.

import { address, call, route } from "../../api.js";
import { h } from "../../dom.js";
import { count, number } from "../../format.js";
import { action, field, foldedFields, form } from "../../parts/controls.js";
import { curlCard, curlForJson } from "../../parts/curl.js";
import { card } from "../../parts/layout.js";
import { decimalControl } from "../../parts/reading.js";
import { slot, warnings } from "../../parts/states.js";
import { Problem } from "../../problem.js";
import { LABELS } from "../../wording.js";
import { asPasted, rowEntry } from "./try-entry.js";
import { classifyExplained, saveResults, verdict } from "./verdict.js";

function describeRow(row, features) {
  const used = features.filter(({ used }) => used);
  const [first, last] = [used[0], used.at(-1)].map(({ name }) => `${name} = ${row[name] ?? "missing"}`);
  return `Read as ${count(used.length, "value")}, from ${first} to ${last}.`;
}

/** `entered` holds what was typed, from one version to the next. */
export function rowTrial({ model, version, classes, fetchPart, copiedQuery, signal }, entered) {
  const [path, query] = [route("models", model.name, "classify"), { version: version.version }];
  const featureNames = JSON.stringify(version.features.map(({ name }) => name));
  const entry = rowEntry(version.features, (text) => {
    pasted = text;
    submit();
  });
  const decimal = Object.assign(decimalControl(), { value: entered.decimal ?? "" });
  const options = foldedFields("Read it differently", h("div.fields", {}, field(LABELS.decimal, decimal)));
  const result = slot(signal);
  // A pasted row, until it has been read into the fields or one of them is edited.
  let pasted = null;

  function remember(classifiedOn) {
    Object.assign(entered, entry.save(), { decimal: decimal.value, classifiedOn });
  }

  function show(row) {
    const mark = decimal.value || version.reading?.decimal || ".";
    const spell = (value) => (typeof value === "number" ? String(value).replace(".", mark) : (value ?? ""));
    entry.set(new Map(Object.entries(row).map(([name, value]) => [name, spell(value)])));
  }

  async function read(signal) {
    const form = { ...(pasted === null ? entry.table() : asPasted(pasted)), decimal: decimal.value };
    try {
      const found = await call(route("models", model.name, "preview"), { form, query, signal });
      if (found.rows === 1) return found;
      throw new Problem("several_rows", `there are ${count(found.rows, "row")}; paste one, or choose “Drop a file”`);
    } catch (error) {
      if (error.code === "ambiguous_decimal") options.element.open = true;
      if (pasted === null || signal.aborted) throw error;
      // Only the decimal mark can make the same text readable.
      if (error.code !== "ambiguous_decimal") pasted = null;
      throw new Problem(error.code, `What you pasted was not taken: ${error.message}`, error.status);
    }
  }

  async function classify(signal) {
    const found = await read(signal);
    const [row] = found.preview;
    pasted = null;
    if (entry.showsValues) show(row);
    remember(featureNames);
    const json = { rows: [row] };
    const answer = await classifyExplained(path, { json, query, signal });
    const download = () => saveResults(path, { json, query }, `${model.name}-result.csv`);
    const tools = action("button.small", "Download CSV", download);
    const text = !entry.showsValues && describeRow(row, version.features);
    return [
      warnings([...found.warnings, ...answer.warnings]),
      verdict(answer, answer.predictions[0], classes, { title: "Result", text, tools }),
      curlCard(curlForJson(address(path, copiedQuery), json)),
    ];
  }

  async function submit() {
    await result.load(classify, "Classifying…");
    result.element.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  async function fillTypical() {
    const { features } = (await fetchPart("units")).preprocessing;
    const typical = ({ fill, categories }) => (categories ? categories[0] : Number(number(fill ?? 0, 5)));
    show(Object.fromEntries(features.map((feature, at) => [version.features[at].name, typical(feature)])));
    pasted = null;
    await submit();
  }

  // A result is only ever that of the row above it.
  entry.element.addEventListener("input", () => {
    pasted = null;
    result.clear();
    remember(null);
  });
  decimal.addEventListener("change", submit);
  entry.restore(entered);
  if (entered.classifiedOn === featureNames) result.load(classify, "Classifying…");

  const buttons = h(
    "div.row",
    {},
    h("button.primary", {}, "Classify"),
    action("button", "Try typical values", fillTypical),
  );
  return [
    card({ title: "A row", text: entry.text }, form("form.stack", submit, entry.element, options.element, buttons)),
    result.element,
  ];
}
