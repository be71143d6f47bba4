// Choosing and dropping files, how they were read, and the fields that say otherwise.

import { count, join } from "../format.js";
import { html, useAnswer, useKept } from "../view.js";
import { Choice, Entry, Field, named, removable } from "./controls.js";
import { Folded, answered, badge, toast } from "./layout.js";

const MOST_FILES = 1000;

export const nameFiles = (files) => (files.length === 1 ? files[0].name : count(files.length, "file"));

/** The files at or below a dropped entry, each named by its path, which tells the service its folder. */
async function filesOf(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const [reader, entries] = [entry.createReader(), []];
  // Each call gives only some of them.
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length > 0;)
    entries.push(...some.filter(({ name }) => !name.startsWith(".")));
  entries.sort((first, second) => first.name.localeCompare(second.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(filesOf))).flat();
}

/** The attributes with which an element takes dropped files and folders. */
export function takingDrops(onFiles) {
  async function onDrop(event) {
    event.currentTarget.classList.remove("over");
    // Of targets within one another, the innermost takes it.
    if (event.defaultPrevented) return;
    event.preventDefault();
    const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = dropped.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesOf(entry) : item.getAsFile();
    });
    const files = (await Promise.all(found).catch(() => [])).flat();
    if (files.length > MOST_FILES) toast(`Put more than ${count(MOST_FILES, "file")} into a zip, and drop that.`, true);
    else if (files.length > 0) onFiles(files);
    else if (dropped.length > 0) toast("The folder is empty, or can't be read.", true);
  }
  const onDragOver = ({ currentTarget }) => currentTarget.classList.add("over");
  return { onDrop, onDragOver, onDragLeave: ({ currentTarget }) => currentTarget.classList.remove("over") };
}

export function fileInput(onFiles, attributes = { multiple: true }) {
  function onChange({ target }) {
    const files = [...target.files];
    // Or choosing the same file again, once it is mended, would do nothing.
    target.value = "";
    if (files.length > 0) onFiles(files);
  }
  return html`<input type="file" class="unseen" onChange=${onChange} ...${attributes} />`;
}

export const DropZone = ({ text = "Drop a file here", hint, onFiles, input }) =>
  html`<label class="drop" ...${takingDrops(onFiles)}>
    <span>${text}, or <u>choose ${input?.multiple === false ? "one" : "one or several"}</u></span>
    ${hint && html`<small>${hint}</small>`}${fileInput(onFiles, input)}
  </label>`;

/** `onFiles` gets null when they are removed. */
export function FileField({ files, onFiles, multiple = true, ...field }) {
  const control = (given) => html`
    <${DropZone} onFiles=${onFiles} input=${{ ...given, multiple }} />
    ${files && removable(nameFiles(files), () => onFiles(null))}`;
  return html`<${Field} ...${field} control=${control} />`;
}

const DELIMITERS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };

export function describeReading(reading) {
  const { format, encoding, delimiter, decimal, header, sheet, transpose, skipped_rows: skipped } = reading;
  const findings = [
    `format: ${format}`,
    reading.files > 1 && count(reading.files, "file"),
    reading.block && `block: ${reading.block}`,
    reading.x_unit && `x: ${reading.x_unit}`,
    reading.y_unit && `y: ${join([reading.y_unit, reading.y_scale], ", ")}`,
    sheet && `sheet ${sheet}`,
    encoding,
    delimiter && `separated by ${delimiter in DELIMITERS ? `${DELIMITERS[delimiter]}s` : delimiter}`,
    decimal && (decimal === "," ? "decimal comma" : "decimal point"),
    header !== null && (header ? "with a header" : "no header"),
    skipped > 0 && `${count(skipped, "line")} skipped`,
    reading.header_rows > 1 && `a header of ${reading.header_rows} rows`,
    reading.missing?.length > 0 && `missing: ${reading.missing.join("; ")}`,
    reading.below_limit && `below a limit: ${reading.below_limit}`,
    transpose && "one sample a column",
  ];
  return html`<div class="row">${findings.filter(Boolean).map((finding) => badge(finding))}</div>`;
}

/** The fields of the API's options. One with `choices` is a list, and `unset` says what an empty one means. */
export const READING = {
  sheet: { label: "Sheet" },
  delimiter: { label: "Separator", choices: Object.entries(DELIMITERS) },
  decimal: { label: "Decimal mark", choices: Object.entries({ ".": "point", ",": "comma" }) },
  header: {
    label: "First row",
    choices: Object.entries({ true: "names the columns (true)", false: "is data (false)" }),
  },
  skip_rows: { label: "Lines above the table", type: "number", min: 0 },
  header_rows: { label: "Rows of the header", type: "number", min: 1 },
  missing: { label: "Words for no value", unset: "Such as: not measured; -999" },
  below_limit: {
    label: "Values such as <0.01",
    choices: Object.entries({ missing: "are missing", zero: "are zero", half: "are half the limit" }),
  },
  encoding: { label: "Encoding" },
  transpose: { label: "Samples are", unset: "rows", choices: [["true", "columns"]] },
  format: { label: "Text holds", choices: Object.entries({ table: "a table", spectrum: "one spectrum" }) },
  block: { label: "Block of a spectrum's file" },
};
export const RESAMPLE = { label: "Spectra on another grid", unset: "Refuse", choices: [["true", "Resample"]] };
export const asInTraining = (label) => ({ label, unset: "As in training" });

/** The options that a version was given, as the texts of their fields. */
export function asTexts(options) {
  const texts = Object.entries(options).map(([name, value]) => [name, [value ?? ""].flat().join("; ")]);
  const isShown = ([name, text]) => (name in READING || name === "resample") && (text !== "false" || name === "header");
  return Object.fromEntries(texts.filter(isShown));
}

/** The fields' texts as a form. A comma before a digit is a decimal mark. */
export const asForm = (texts) => ({ ...texts, missing: texts.missing?.split(/;|,(?!\d)/).map((word) => word.trim()) });

/** Fields that are folded away. The summary names each one that is set, so that none takes effect unseen. */
export function OptionFields({ title = "Read it differently", fields = READING, texts, onTexts, found, ...folding }) {
  const { sheet, ...others } = fields;
  const hasSheets = found?.sheets?.length > 1;
  const folded = Object.entries(hasSheets ? others : fields).filter(([, field]) => field);
  const textOf = (name, choices = []) => new Map(choices).get(texts[name]) ?? texts[name];

  function draw([name, { choices, unset = "Work it out", ...field }]) {
    const value = texts[name] ?? "";
    const onValue = (text) => onTexts({ ...texts, [name]: text }, name);
    if (!choices)
      return html`<${Entry} ...${field} option=${name} code placeholder=${unset} value=${value} onDone=${onValue} />`;
    // An earlier version may have been given what the list lacks, such as another separator.
    const options = [...new Map([["", unset], ...choices, ...(value ? [[value, textOf(name, choices)]] : [])])];
    return html`<${Choice} ...${field} option=${name} code options=${options} value=${value} onValue=${onValue} />`;
  }

  const summary = join(folded.map(([name, { label, choices }]) => texts[name] && `${label}: ${textOf(name, choices)}`));
  const sheets = () => html`<div class="fields">
    <${Choice} ...${sheet} option="sheet" options=${named(found.sheets)} value=${texts.sheet || found.reading.sheet}
      onValue=${(name) => onTexts({ ...texts, sheet: name })} />
  </div>`;
  return html`
    ${hasSheets && sheets()}
    <${Folded} title=${title} summary=${summary} ...${folding}>
      <div class="fields">${folded.map(draw)}</div>
      <div class="row"><button type="button" onClick=${() => onTexts({ ...texts })}>Apply</button></div>
    <//>`;
}

/**
 * Files that are dropped to be tried on a model, and kept under `name` so that another version can be tried on them.
 * `ask(form, signal)` gets them with their options, of which `own` are the page's. Its answer may have `sheets`.
 */
export function useTrial(name, own, ask, inputs = []) {
  const [{ files, texts }, update] = useKept(name, { files: null, texts: {} });
  const fields = { ...own, ...READING };
  const shown = Object.fromEntries(Object.entries(texts).filter(([option]) => fields[option]));
  const answer = useAnswer(
    (signal) => files && ask({ file: files, ...asForm(shown) }, signal),
    [files, texts, ...inputs],
  );

  function onFiles(chosen) {
    // How one file was read says nothing about another, even of the same name.
    const staying = Object.entries(texts).filter(([option]) => files === null || option in own);
    update({ files: chosen, texts: Object.fromEntries(staying) });
  }

  const onTexts = (changed, option) => update({ texts: { ...changed, [own[option]?.excludes]: "" } });
  const current = answer.isStale ? {} : answer;
  return {
    zone: (hint, text) => html`
      <${DropZone} ...${{ text, hint, onFiles }} />
      <${OptionFields} title="Options" fields=${fields} texts=${texts} onTexts=${onTexts} found=${answer.value} />`,
    result: (draw) =>
      files && answered(current, (value) => draw(value, nameFiles(files)), `Reading ${nameFiles(files)}…`),
  };
}
