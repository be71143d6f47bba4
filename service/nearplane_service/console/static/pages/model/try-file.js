// Classifying a file.

import { address, call, route, send } from "../../api.js";
import { fill, h, newId, saveFile } from "../../dom.js";
import { count, number, percent, whole } from "../../format.js";
import { action, dropZone, field, form, nameFiles, select } from "../../parts/controls.js";
import { curlCard, curlForFiles } from "../../parts/curl.js";
import { badge, card, folded, table } from "../../parts/layout.js";
import { describeReading, readingFields } from "../../parts/reading.js";
import { slot, warnings } from "../../parts/states.js";
import { classifyExplained, outcome, verdict } from "./verdict.js";

const MOST_VALUES = 3_000_000;
const BRIEF_OUTPUTS = "class,distance,novelty";
const BRIEF_VALUES = 8;
const MOST_TALLIED = 30;

const classifyBriefly = (path, { query, ...request }) =>
  call(path, { ...request, query: { ...query, outputs: BRIEF_OUTPUTS } });

/** Asks for the most that a browser can hold of the answer, judged by the file's size: all, or a little. Else null. */
function askerFor(files, { features, classes, unit_classes: units }) {
  const rows = files.reduce((sum, { size }) => sum + size, 0) / (2 * features.length);
  if (rows * (BRIEF_VALUES + features.length + 2 * classes.length + units.length) <= MOST_VALUES)
    return classifyExplained;
  return rows * BRIEF_VALUES <= MOST_VALUES ? classifyBriefly : null;
}

function tally(predictions, classes) {
  const counts = new Map();
  for (const prediction of predictions) counts.set(prediction.class, (counts.get(prediction.class) ?? 0) + 1);
  const commonest = [...counts].sort(([, first], [, second]) => second - first).slice(0, MOST_TALLIED);
  const rest = counts.size - commonest.length;
  const entry = ([label, rows]) => h("span", {}, classes.chip(label), " ", h("span.muted", {}, whole(rows)));
  return h("div.legend", {}, commonest.map(entry), rest > 0 && `and ${count(rest, "more class", "more classes")}`);
}

function results(answer, classes, heading) {
  const { predictions } = answer;
  const isExplained = predictions[0]?.contributions !== undefined;
  const isOneClass = classes.labels.length === 1;
  const isClaimed = predictions[0]?.claim !== undefined;
  const detail = h("div");
  const show = (at) => fill(detail, verdict(answer, predictions[at], classes, { title: `Row ${whole(at + 1)}` }));
  const why = (at) => {
    const onclick = () => show(at).scrollIntoView({ block: "nearest" });
    return h("button.small", { "aria-label": `Explain row ${at + 1}`, onclick }, "Explain");
  };
  const columns = [
    { title: "Row", cell: (_, at) => whole(at + 1) },
    ...Object.keys(predictions[0]?.keep ?? {}).map((name) => ({
      title: name,
      cell: ({ keep }) => String(keep[name] ?? ""),
    })),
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
    isExplained && { title: h("span.unseen", {}, "Details"), numeric: true, cell: (_, at) => why(at) },
  ];
  if (isExplained) show(0);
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

export function fileTrial({ model, version, classes, copiedQuery, signal }) {
  const path = route("models", model.name, "classify");
  const reading = readingFields();
  const features = new Set(version.features.map(({ name }) => name));
  const spare = h(
    "datalist",
    { id: newId() },
    version.columns.filter((name) => !features.has(name)).map((value) => h("option", { value })),
  );
  const keep = h("input", { list: spare.id, placeholder: "Such as an id" });
  const resample = select([
    ["", "Refuse"],
    [true, "Resample onto the model's axis"],
  ]);
  // A file has one claim or the other.
  const claimed = select([["", "None"], ...classes.labels.map((label) => [label, String(label)])], null, {
    onchange: () => (claimedColumn.value = ""),
  });
  const claimedColumn = h("input", { list: spare.id, placeholder: "None", oninput: () => (claimed.value = "") });
  const result = slot(signal);
  let files = null;

  async function classify(signal) {
    const claim = { claimed: claimed.value, claimed_column: claimedColumn.value };
    const options = { ...reading.values(), ...claim, keep: keep.value, resample: resample.value };
    const request = { form: { file: files }, query: { version: version.version, ...options } };
    const saved = `${model.name}-results.csv`;
    const download = async () => saveFile(await (await send(path, { ...request, accept: "text/csv" })).blob(), saved);
    const tools = action("button.primary", "Download CSV", download);
    const heading = { title: `Results for ${nameFiles(files)}`, tools };
    const names = files.map(({ name }) => name);
    const curl = curlCard(
      curlForFiles(address(path, { ...copiedQuery, ...options }), names, saved),
      "Run it in the file's folder.",
    );
    const ask = askerFor(files, version);
    if (ask === null)
      return [card({ ...heading, text: "The file is too large to show here. Download its results." }), curl];
    return [results(await ask(path, { ...request, signal }), classes, heading), curl];
  }

  function choose(chosen) {
    files = chosen;
    if (files) result.load(classify, `Classifying ${nameFiles(files)}…`);
  }

  const own = [field("Column to copy into the results", keep), field("Spectra on another grid", resample)];
  const claims = classes.labels.length > 1 && [
    field("Claimed class", claimed, "Tests whether each row could be of it."),
    field("Column of claimed classes", claimedColumn),
  ];
  const fields = h("div.fields", {}, claims, own, reading.fields, spare);
  const options = folded(
    "Options",
    form("form.stack", () => choose(files), fields, h("div.row", {}, h("button", {}, "Apply"))),
  );
  const hint = "A table, whose columns are matched by name. Or spectra: files, a folder or a zip.";
  const zone = dropZone("Drop a file here", hint, choose);
  return [h("div.card.stack", {}, zone, options), result.element];
}
