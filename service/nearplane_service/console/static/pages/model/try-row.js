// Classifying one typed row.

import { address, route, send } from "../../api.js";
import { h, saveFile } from "../../dom.js";
import { count, number } from "../../format.js";
import { action, field, form, select } from "../../parts/controls.js";
import { curlCard, curlForJson } from "../../parts/curl.js";
import { card } from "../../parts/layout.js";
import { slot, warnings } from "../../parts/states.js";
import { classifyExplained, verdict } from "./verdict.js";

const MOST_FIELDS = 40;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Text that is no number goes as it is, for the service to explain. */
function valueOf(feature, text) {
  if (text.trim() === "") return null;
  if (feature.categories) return text;
  return DECIMAL.test(text.trim()) && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** The cells of a line that was copied from a spreadsheet or a text file. */
function splitRow(text) {
  const line = text.replace(/^[ \r\n]+|[ \r\n]+$/g, "");
  const separator = ["\t", ";", ","].find((mark) => line.includes(mark)) ?? /\s+/;
  const cells = line.split(separator).map((cell) => cell.trim());
  return separator === "," ? cells : cells.map((cell) => cell.replace(/^([+-]?\d+),(\d+)$/, "$1.$2"));
}

function fieldEntry(features) {
  const control = ({ categories }) =>
    categories
      ? select([["", "missing"], ...categories.map((name) => [name, name])])
      : h("input", { placeholder: "missing", autocomplete: "off", spellcheck: "false" });
  const controls = features.map(control);
  const set = (texts) => controls.forEach((one, at) => (one.value = texts[at]));
  const onpaste = (event) => {
    const cells = splitRow(event.clipboardData.getData("text"));
    if (cells.length !== features.length || cells.length === 1) return;
    event.preventDefault();
    set(cells);
  };
  return {
    text: "Fill in the fields, or paste a whole row into any of them.",
    element: h(
      "div.fields.narrow",
      { onpaste },
      features.map(({ name }, at) => field(h("bdi", { title: name }, name), controls[at])),
    ),
    set,
    row: () => Object.fromEntries(features.map((feature, at) => [feature.name, valueOf(feature, controls[at].value)])),
  };
}

function lineEntry(features) {
  const area = h("textarea", { rows: 5, required: true, spellcheck: "false" });
  return {
    text: `Paste ${count(features.length, "value")}, from ${features[0].name} to ${features.at(-1).name}.`,
    element: field("Values, with commas, semicolons or tabs between", area),
    set: (texts) => (area.value = texts.join(texts.some((text) => /[,;]/.test(text)) ? "\t" : ", ")),
    row: () => splitRow(area.value).map((text, at) => valueOf(features[at] ?? {}, text)),
  };
}

export function rowTrial({ model, version, classes, fetchPart, copiedQuery, signal }) {
  const path = route("models", model.name, "classify");
  const entry = (version.features.length <= MOST_FIELDS ? fieldEntry : lineEntry)(version.features);
  const result = slot(signal);

  async function classify(signal) {
    const [json, query] = [{ rows: [entry.row()] }, { version: version.version }];
    const answer = await classifyExplained(path, { json, query, signal });
    const download = async () =>
      saveFile(await (await send(path, { json, query, accept: "text/csv" })).blob(), `${model.name}-result.csv`);
    return [
      warnings(answer.warnings),
      verdict(answer, answer.predictions[0], classes, {
        title: "Result",
        tools: action("button.small", "Download CSV", download),
      }),
      curlCard(curlForJson(address(path, copiedQuery), json)),
    ];
  }

  async function submit() {
    await result.load(classify, "Classifying…");
    result.element.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  async function fillTypical() {
    const { features } = (await fetchPart("units")).preprocessing;
    entry.set(features.map(({ fill, categories }) => (categories ? (categories[0] ?? "") : number(fill, 5))));
    await submit();
  }

  const buttons = h(
    "div.row",
    {},
    h("button.primary", {}, "Classify"),
    action("button", "Try typical values", fillTypical),
  );
  return [
    card({ title: "A row", text: entry.text }, form("form.stack", submit, entry.element, buttons)),
    result.element,
  ];
}
