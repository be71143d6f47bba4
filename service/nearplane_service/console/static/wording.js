// The service's messages name the API's options. A page names its own fields.

/** The label of the field that sets each option. */
export const LABELS = {
  sheet: "Sheet",
  delimiter: "Separator",
  decimal: "Decimal mark",
  header: "First row",
  skip_rows: "Lines above the table",
  header_rows: "Rows of the header",
  missing: "Words that mean a gap",
  below_limit: "Values such as <0.01",
  encoding: "Encoding",
  transpose: "Samples are",
  format: "Text holds",
  block: "Block of a spectrum's file",
  labels_file: "Labels file",
  label: "Label",
  group: "Group",
  weight: "Weight",
  features: "Features",
  categorical: "Columns of categories",
  resample: "Spectra on another grid",
  keep: "Column to copy into the results",
};

// Advice that a label alone would not make into a sentence about the page.
const PHRASES = [
  ["`header` to false", "`header` to “is data”"],
  ["`header` to true", "`header` to “names the columns”"],
  [/(`decimal` to |for the first or )','/g, "$1“comma”"],
  [/(`decimal` to |for the first or )'\.'/g, "$1“point”"],
  ["if it doesn't, `ignore` it", "if it doesn't, set `group` to “None”"],
  ["`ignore` it", "untick it"],
  ["name it in `features` with the others", "tick it"],
  ["`features` or `ignore` chooses afresh", "tick what you want used"],
  ["or `ignore`", "or untick it"],
  ["set `format` to spectrum", "set `format` to “one spectrum”"],
  ["set `below_limit` to zero", "set `below_limit` to “are 0”"],
  ["`below_limit` to missing, zero or half", "`below_limit`"],
  ["set `transpose`", "set `transpose` to “columns”"],
  ["to use it, name it in `categorical`", "to use it, tick it"],
  ["`group` by it", "make it the `group`"],
  ["`resample` reaches", "resampling reaches"],
  ["`resample` converts", "resampling converts"],
  ["`resample` needs", "resampling needs"],
  ['the method "one_class"', "the task “Accept or reject, against one class”"],
];

/** Whether a message's advice is to set a field. */
export const namesField = (message) => Object.keys(LABELS).some((option) => message.includes(`\`${option}\``));

export const inPageWords = (message) =>
  PHRASES.reduce((text, [phrase, instead]) => text.replaceAll(phrase, instead), message).replace(
    /`(\w+)`/g,
    (text, option) => (Object.hasOwn(LABELS, option) ? `“${LABELS[option]}”` : text),
  );
