// Entering one row: in a field for each feature, or as a line where there are many.
// Either holds only text. It is the service that reads it, as it reads any file.

import { h } from "../../dom.js";
import { count } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { Problem } from "../../problem.js";

const MOST_FIELDS = 40;
const SEVERAL_CELLS = /[\s,;|]/;
const ONE_NUMBER = /^[+-]?\d+,\d+$/;

const asLine = (texts) => texts.map((text) => (/["\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)).join("\t");

/** A form for the service's reader. A line alone is no header. */
export const asPasted = (text) =>
  ({ file: new File([text], ""), header: /[\r\n]/.test(text.trim()) ? "" : false, lenient: true });

function fieldEntry(features, onPaste) {
  const controls = features.map(({ categories }) =>
    categories
      ? select([["", "missing"], ...categories.map((name) => [name, name])])
      : h("input", { placeholder: "missing", autocomplete: "off", spellcheck: "false" }),
  );
  function set(texts) {
    controls.forEach((control, at) => {
      const text = texts.get(features[at].name) ?? "";
      const isUnseen = control.options && ![...control.options].some(({ value }) => value === text);
      if (isUnseen) control.add(new Option(`${text} (never seen)`, text));
      control.value = text;
    });
  }
  function onpaste(event) {
    const text = event.clipboardData.getData("text");
    if (!SEVERAL_CELLS.test(text.trim()) || ONE_NUMBER.test(text.trim())) return;
    event.preventDefault();
    onPaste(text);
  }
  const texts = () => new Map(features.map(({ name }, at) => [name, controls[at].value]));
  function table() {
    if (controls.every(({ value }) => value.trim() === "")) throw new Problem("empty_row", "Fill in a field first.");
    const text = [[...texts().keys()], [...texts().values()]].map(asLine).join("\n");
    return { file: new File([text], ""), delimiter: "tab", header: true, skip_rows: 0, format: "table" };
  }
  const fields = features.map(({ name }, at) => field(h("bdi", {}, name), controls[at]));
  return {
    text: "Fill in the fields, or paste a whole row of your table into any of them.",
    element: h("div.fields.narrow", { onpaste }, fields),
    showsValues: true,
    set,
    table,
    save: () => ({ texts: texts() }),
    restore: (saved) => saved.texts && set(saved.texts),
  };
}

function lineEntry(features) {
  const area = h("textarea", { rows: 5, required: true, spellcheck: "false" });
  const range = `${count(features.length, "value")}, from ${features[0].name} to ${features.at(-1).name}`;
  return {
    text: `Paste a whole row of your table, or its ${range}.`,
    element: field("Values, with commas, semicolons or tabs between", area),
    showsValues: false,
    set: (texts) => (area.value = asLine(features.map(({ name }) => texts.get(name)))),
    table: () => asPasted(area.value),
    save: () => ({ line: area.value }),
    restore: (saved) => (area.value = saved.line ?? ""),
  };
}

/** `set` takes each feature's text by its name, and `table` gives the row as a form. `onPaste` gets a whole row. */
export function rowEntry(all, onPaste) {
  const features = all.filter(({ used }) => used);
  return features.length <= MOST_FIELDS ? fieldEntry(features, onPaste) : lineEntry(features);
}
