// Classifying a file.

import { address, call, route } from "../../api.js";
import { fill, h, newId } from "../../dom.js";
import { count, number, percent, setting, whole } from "../../format.js";
import { action, dropZone, field, nameFiles, select } from "../../parts/controls.js";
import { curlCard, curlForFiles } from "../../parts/curl.js";
import { badge, card, table } from "../../parts/layout.js";
import { describeReading, readingOptions } from "../../parts/reading.js";
import { startScoring } from "../../parts/scoring.js";
import { slot, warnings } from "../../parts/states.js";
import { LABELS } from "../../wording.js";
import { classifyExplained, outcome, saveResults, verdict } from "./verdict.js";

const MOST_VALUES = 3_000_000;
const BRIEF_OUTPUTS = "row,class,distance,novelty";
const SAVED_OUTPUTS = "row,class,unit,distance,distances,probabilities,novelty";
const [LEADING_COPIES, MOST_COPIES] = [2, 10];
const BRIEF_VALUES = 8 + MOST_COPIES;
const MOST_TALLIED = 30;

const classifyBriefly = (path, { query, ...request }) =>
  call(path, { ...request, query: { ...query, outputs: BRIEF_OUTPUTS } });

/** Asks for the most that a browser can hold of the answer: all, or a little. Else null. */
function askerFor(rows, { features, classes, unit_classes: units }) {
  if (rows * (BRIEF_VALUES + features.length + 2 * classes.length + units.length) <= MOST_VALUES)
    return classifyExplained;
  return rows * BRIEF_VALUES <= MOST_VALUES ? classifyBriefly : null;
}

/** A row that is like none of the classes counts for none. */
function tally(predictions, classes) {
  const known = predictions.filter(({ novelty }) => !novelty.novel);
  const counts = new Map();
  for (const prediction of known) counts.set(prediction.class, (counts.get(prediction.class) ?? 0) + 1);
  const commonest = [...counts].sort(([, first], [, second]) => second - first).slice(0, MOST_TALLIED);
  const rest = counts.size - commonest.length;
  const entry = (name, rows) => h("span", {}, name, " ", h("span.muted", {}, whole(rows)));
  return h(
    "div.legend",
    {},
    commonest.map(([label, rows]) => entry(classes.chip(label), rows)),
    rest > 0 && h("span", {}, `and ${count(rest, "more class", "more classes")}`),
    known.length < predictions.length && entry(badge("none of these", "warn"), predictions.length - known.length),
  );
}

function results(answer, classes, heading) {
  const { predictions } = answer;
  const isExplained = predictions[0]?.contributions !== undefined;
  const isOneClass = classes.labels.length === 1;
  const isClaimed = predictions[0]?.claim !== undefined;
  const detail = h("div");
  const show = (one) => fill(detail, verdict(answer, one, classes, { title: `Row ${one.row}` }));
  const why = (one) => {
    const onclick = () => show(one).scrollIntoView({ block: "nearest" });
    return h("button.small", { "aria-label": `Explain row ${one.row}`, onclick }, "Explain");
  };
  const asText = (value) => (typeof value === "object" ? setting(value) : String(value));
  const copies = Object.keys(predictions[0]?.keep ?? {}).map((name) => ({
    title: name,
    cell: ({ keep }) => asText(keep[name] ?? ""),
  }));
  const columns = [
    { title: "Row", cell: ({ row }) => String(row) },
    ...copies.slice(0, LEADING_COPIES),
    isClaimed && {
      title: "Claim",
      cell: ({ claim }) => [classes.chip(claim.class), " ", outcome(claim.accepted), ` p ${number(claim.p_value, 2)}`],
    },
    isOneClass && { title: "Verdict", cell: (one) => outcome(!one.novelty.novel) },
    !isOneClass && {
      title: "Class",
      cell: (one) => [classes.chip(one.class), " ", one.novelty.novel && badge("none of these", "warn")],
    },
    isExplained &&
      !isOneClass && {
        title: "Probability",
        numeric: true,
        cell: (one) => percent(one.probabilities[classes.index(one.class)]),
      },
    { title: "Distance", numeric: true, cell: (one) => number(one.distance) },
    { title: "p-value", numeric: true, cell: (one) => number(one.novelty.p_value, 2) },
    isExplained && { title: h("span.unseen", {}, "Details"), numeric: true, cell: why },
    ...copies.slice(LEADING_COPIES),
  ];
  if (isExplained) show(predictions[0]);
  const novel = predictions.filter(({ novelty }) => novelty.novel).length;
  const hint = isExplained || predictions.length === 0 ? "" : " To see why a row gets its class, drop a smaller file.";
  const fate = `${novel === 1 ? "is" : "are"} ${isOneClass ? "rejected" : "like none of the classes"}`;
  const refused = predictions.filter(({ claim }) => claim?.accepted === false).length;
  const claims = isClaimed ? ` Claims rejected: ${whole(refused)}.` : "";
  const text = `${count(predictions.length, "row")}, of which ${whole(novel)} ${fate}.${claims}${hint}`;
  const counts = !isOneClass && tally(predictions, classes);
  const rows = table("Classified rows", columns, predictions, { tall: true, step: 100 });
  return [
    warnings(answer.warnings),
    card({ ...heading, text }, answer.reading && describeReading(answer.reading), counts, rows),
    detail,
  ];
}

/** What to copy and to test, beside how the file is read. */
function ownFields({ columns }, classes, given) {
  const list = h(
    "datalist",
    { id: newId() },
    columns.map((value) => h("option", { value })),
  );
  const keep = h("input", { list: list.id, placeholder: "None", value: given.keep });
  const resample = select(Object.entries({ "": "Refuse", true: "Resample onto the model's axis" }), given.resample);
  // A file has one claim or the other.
  const labels = classes.labels.map(String).map((label) => [label, label]);
  const claimed = select([["", "None"], ...labels], given.claimed, { oninput: () => (column.value = "") });
  const column = h("input", { list: list.id, placeholder: "None", oninput: () => (claimed.value = "") });
  const hasClaims = classes.labels.length > 1;
  column.value = (hasClaims && given.claimed_column) || "";
  return {
    fields: [
      hasClaims && field("Claimed class", claimed, "Tests whether each row could be of it."),
      hasClaims && field("Column of claimed classes", column),
      field(LABELS.keep, keep, "Ids and columns that are no features are copied anyway."),
      field(LABELS.resample, resample),
      list,
    ],
    values: () => ({ claimed: claimed.value, claimed_column: column.value, keep: keep.value, resample: resample.value }),
  };
}

/** `entered` holds the files and their options, from one version to the next. */
export function fileTrial({ model, version, classes, copiedQuery, signal }, entered) {
  const path = route("models", model.name, "classify");
  const own = ownFields(version, classes, entered.options ?? {});
  const reading = readingOptions("Options", "Apply", load, own.fields);
  const result = slot(signal);

  async function classify(signal) {
    const { files } = entered;
    const { keep, claimed, claimed_column, ...how } = entered.options;
    const [form, query] = [{ file: files }, { version: version.version }];
    const seen = await call(route("models", model.name, "preview"), { form: { ...form, ...how }, query, signal });
    reading.follow(seen);
    const copies = [...new Set([keep, ...seen.other_columns].filter(Boolean))].slice(0, MOST_COPIES);
    const options = { ...entered.options, keep: copies, outputs: SAVED_OUTPUTS };
    const request = { form, query: { ...query, ...options } };
    // Labels are sent back by `id`, which a job's predictions lack.
    const { log } = await call(route("models", model.name, "monitoring"), { signal });
    const outputs = log ? `id,${SAVED_OUTPUTS}` : SAVED_OUTPUTS;
    const logged = { form, query: { ...request.query, outputs } };
    const saved = `${model.name}-results.csv`;
    const tools = [
      action("button", "Score as a job", () => startScoring(model.name, request)),
      action("button.primary", "Download CSV", () => saveResults(path, logged, saved)),
    ];
    const heading = { title: `Results for ${nameFiles(files)}`, tools };
    const names = files.map(({ name }) => name);
    const curl = curlCard(
      curlForFiles(address(path, { ...copiedQuery, ...options, outputs }), names, saved),
      "Run it in the file's folder.",
    );
    const ask = askerFor(seen.rows, version);
    if (ask === null)
      return [card({ ...heading, text: "The file is too large to show here. Download its results, or score it as a job." }), curl];
    return [results(await ask(path, { ...request, signal }), classes, heading), curl];
  }

  function load() {
    entered.options = { ...reading.values(), ...own.values() };
    result.clear();
    if (!entered.files) return;
    const attempt = (signal) => classify(signal).catch((error) => Promise.reject(reading.pointAt(error)));
    result.load(attempt, `Classifying ${nameFiles(entered.files)}…`);
  }

  function choose(files) {
    // How one file was read says nothing about another.
    if (entered.files && nameFiles(files) !== nameFiles(entered.files)) reading.set({});
    entered.files = files;
    load();
  }

  reading.set(entered.options ?? {});
  load();
  const hint = "A table, whose columns are matched by name. Or spectra: files, a folder or a zip.";
  return [h("div.card.stack", {}, dropZone("Drop a file here", hint, choose), reading.element), result.element];
}
