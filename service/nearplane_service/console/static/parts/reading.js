// How a file was read, and the fields that say otherwise.

import { h } from "../dom.js";
import { count } from "../format.js";
import { LABELS, namesField } from "../wording.js";
import { field, foldedFields, select } from "./controls.js";
import { badge } from "./layout.js";

const FORMATS = {
  csv: "text",
  workbook: "workbook",
  parquet: "Parquet",
  jsonl: "JSON Lines",
  json: "JSON",
  arff: "ARFF",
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
    reading.header_rows > 1 && `a header of ${reading.header_rows} rows`,
    reading.missing?.length > 0 && `gaps: ${reading.missing.join("; ")}`,
    reading.below_limit && `below a limit: ${reading.below_limit}`,
    transpose && "one sample a column",
  ];
  return h(
    "div.row.tight",
    {},
    findings.filter(Boolean).map((finding) => badge(finding)),
  );
}

const choice = (options) => select([["", "Work it out"], ...options]);
const named = (names) => names.map((name) => [name, name]);
const text = (attributes = {}) => h("input", { placeholder: "Work it out", ...attributes });

export const decimalControl = () => choice(Object.entries({ ".": "point", ",": "comma" }));

/** `values` gives the API's reading options, of which an empty one is left to the service. `set` takes the same. */
export function readingFields() {
  const controls = {
    sheet: text(),
    delimiter: choice(Object.entries(DELIMITERS).map(([mark, name]) => [mark, name.slice(0, -1)])),
    decimal: decimalControl(),
    header: choice(Object.entries({ true: "names the columns", false: "is data" })),
    skip_rows: text({ type: "number", min: 0 }),
    header_rows: text({ type: "number", min: 1 }),
    missing: text({ placeholder: "Such as: not measured; -999" }),
    below_limit: choice(Object.entries({ missing: "are gaps", zero: "are 0", half: "are half the limit" })),
    encoding: text(),
    transpose: select(Object.entries({ "": "rows", true: "columns" })),
    format: choice(Object.entries({ table: "a table", spectrum: "one spectrum" })),
    block: text(),
  };
  const fields = Object.entries(controls).map(([name, control]) => field(LABELS[name], control));

  function values() {
    const given = Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value]));
    // A comma before a digit is a decimal mark.
    return { ...given, missing: given.missing.split(/;|,(?!\d)/).map((word) => word.trim()) };
  }

  function replaceSheet(control) {
    control.id = controls.sheet.id;
    controls.sheet.replaceWith(control);
    controls.sheet = control;
  }

  function set(options) {
    replaceSheet(text());
    for (const [name, control] of Object.entries(controls)) {
      const value = [options[name] ?? ""].flat().join("; ");
      // The API takes any one character as the separator.
      if (name === "delimiter" && value && !(value in DELIMITERS)) control.add(new Option(value));
      control.value = name === "transpose" && value === "false" ? "" : value;
    }
  }

  /** Whether there are several to choose from. */
  function offerSheets({ reading: { sheet }, sheets }) {
    if (sheets.length < 2) return false;
    if (!controls.sheet.options) replaceSheet(select(named(sheets), sheet));
    return true;
  }

  return { fields, values, set, offerSheets };
}

/** The same, folded away after `own` fields. A change takes effect at once. A choice of sheets stays in view. */
export function readingOptions(title, verb, onChange, own = []) {
  const reading = readingFields();
  const [sheet] = reading.fields;
  const [inView, grid] = [h("div.fields"), h("div.fields", {}, own, reading.fields)];
  const fold = foldedFields(title, grid, h("div.row", {}, h("button", { type: "button", onclick: onChange }, verb)));
  return {
    element: h("div.stack", { onchange: onChange }, inView, fold.element),
    values: reading.values,
    set(options) {
      reading.fields[1].before(sheet);
      reading.set(options);
      fold.summarise();
    },
    follow(found) {
      // A column that can't be read is usually mended here.
      if (found.columns?.some(({ fault }) => fault)) fold.element.open = true;
      if (reading.offerSheets(found) && !inView.firstChild) inView.append(sheet);
      fold.summarise();
    },
    /** Unfolds where the error's advice is to set a field, and gives the error back. */
    pointAt(error) {
      if (namesField(error.message)) fold.element.open = true;
      return error;
    },
  };
}
