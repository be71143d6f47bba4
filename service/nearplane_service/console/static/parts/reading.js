// How a file was read, and the fields that say otherwise.

import { h } from "../dom.js";
import { count } from "../format.js";
import { field, select } from "./controls.js";
import { badge } from "./layout.js";

const FORMATS = {
  csv: "text",
  workbook: "workbook",
  parquet: "Parquet",
  jsonl: "JSON Lines",
  json: "JSON",
  jcamp: "JCAMP-DX",
  spc: "SPC",
  opus: "OPUS",
  xy: "spectra as text",
  mixed: "several formats",
};
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces" };

export function describeReading(reading) {
  const { format, encoding, delimiter, decimal, header, sheet, transpose, skipped_rows: skipped } = reading;
  const findings = [
    FORMATS[format] ?? format,
    reading.files > 1 && count(reading.files, "file"),
    reading.block && `block: ${reading.block}`,
    reading.x_unit && `x: ${reading.x_unit}`,
    reading.y_unit && `y: ${reading.y_unit}`,
    sheet && `sheet ${sheet}`,
    encoding,
    delimiter && `separated by ${DELIMITERS[delimiter] ?? delimiter}`,
    decimal && (decimal === "," ? "decimal comma" : "decimal point"),
    header !== null && (header ? "with a header" : "no header"),
    skipped > 0 && `${count(skipped, "line")} skipped`,
    transpose && "one sample a column",
  ];
  return h(
    "div.row.tight",
    {},
    findings.filter(Boolean).map((finding) => badge(finding)),
  );
}

/** `values` gives the API's reading options, of which an empty one is left to the service. */
export function readingFields() {
  const choice = (options) => select([["", "Work it out"], ...options]);
  const text = (attributes = {}) => h("input", { placeholder: "Work it out", ...attributes });
  const controls = {
    delimiter: ["Separator", choice(["comma", "semicolon", "tab", "pipe", "space"].map((name) => [name, name]))],
    decimal: [
      "Decimal mark",
      choice([
        [".", "point"],
        [",", "comma"],
      ]),
    ],
    header: [
      "First row",
      choice([
        [true, "names the columns"],
        [false, "is data"],
      ]),
    ],
    skip_rows: ["Lines above the table", text({ type: "number", min: 0 })],
    encoding: ["Encoding", text()],
    sheet: ["Sheet", text()],
    format: [
      "Text holds",
      choice([
        ["table", "a table"],
        ["spectrum", "one spectrum"],
      ]),
    ],
    block: ["Block of a spectrum's file", text()],
    transpose: [
      "Samples are",
      select([
        ["", "rows"],
        [true, "columns"],
      ]),
    ],
  };
  return {
    fields: Object.values(controls).map(([label, control]) => field(label, control)),
    values: () => Object.fromEntries(Object.entries(controls).map(([name, [, control]]) => [name, control.value])),
  };
}
