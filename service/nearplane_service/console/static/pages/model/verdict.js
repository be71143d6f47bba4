// One prediction, and why.

import { call, send } from "../../api.js";
import { fill, h, saveFile } from "../../dom.js";
import { number, percent } from "../../format.js";
import { segments } from "../../parts/controls.js";
import { badge, card, table } from "../../parts/layout.js";
import { barPlot } from "../../plots/bars.js";

const EXPLAINING_OUTPUTS = "row,class,unit,distance,distances,probabilities,novelty,contributions";

/** With each class's p-value too, unless the version comes from a release that kept none. */
export async function classifyExplained(path, { query, ...request }) {
  const ask = (outputs) => call(path, { ...request, query: { ...query, outputs } });
  try {
    return await ask(`${EXPLAINING_OUTPUTS},class_p_values`);
  } catch (error) {
    if (error.code !== "no_class_p_values") throw error;
    return ask(EXPLAINING_OUTPUTS);
  }
}

/** Excel takes a CSV file for UTF-8 only if it begins with a byte order mark. */
export async function saveResults(path, request, name) {
  const table = await (await send(path, { ...request, accept: "text/csv" })).blob();
  saveFile(new Blob(["\ufeff", table], { type: table.type }), name);
}

// The service's default, which the console leaves as it is.
const ALPHA = 0.01;
const MOST_DISTANCES = 30;
const FEW_UNITS = 12;
const MOST_FEATURES = 10;

function distanceBars(answer, { distances }, classes) {
  const units = distances
    .map((value, unit) => ({ label: answer.unit_classes[unit], unit, value }))
    .sort((first, second) => first.value - second.value);
  const seen = new Set();
  const nearestOfEach = units.filter(({ label }) => !seen.has(label) && seen.add(label));
  const place = h("div");

  function show(some) {
    const bars = some.slice(0, MOST_DISTANCES).map(({ label, unit, value }) => ({
      name: String(label),
      suffix: some === units ? ` · unit ${unit}` : "",
      value,
      text: number(value),
      color: classes.color(label),
    }));
    const title =
      some.length > bars.length
        ? `Distance (the nearest ${bars.length} of ${some.length})`
        : "Distance (the shortest wins)";
    fill(place, barPlot("Distances", bars, { title }));
  }

  const first = units.length <= FEW_UNITS ? units : nearestOfEach;
  show(first);
  const choice =
    units.length > nearestOfEach.length &&
    segments(
      "Distances to",
      [
        [nearestOfEach, "Classes"],
        [units, "Units"],
      ],
      first,
      show,
    );
  return h("div", {}, h("div.row.apart.subhead", {}, h("h3", {}, "Distances"), choice), place);
}

function contributionBars(answer, { contributions }) {
  const bars = contributions
    .map((value, at) => ({ name: answer.features[at], value, text: percent(value) }))
    .sort((first, second) => second.value - first.value)
    .slice(0, MOST_FEATURES);
  const figure = barPlot("Contributions", bars, { title: "Share of the winner's residual", tickformat: ".2~%" });
  return h("div", {}, h("div.row.subhead", {}, h("h3", {}, "Features that contribute most")), figure);
}

const figure = (term, value) => h("div", {}, h("dt", {}, term), h("dd", {}, value));

export const outcome = (isAccepted) => (isAccepted ? badge("accepted", "good") : badge("rejected", "bad"));

function claims({ class_p_values: pValues }, classes) {
  const items = pValues.map((value, at) => [classes.labels[at], value]).sort(([, first], [, second]) => second - first);
  const columns = [
    { title: "If claimed as", cell: ([label]) => classes.chip(label) },
    { title: "p-value", numeric: true, cell: ([, value]) => number(value, 2) },
    { title: `At alpha ${ALPHA}`, cell: ([, value]) => outcome(value > ALPHA) },
  ];
  const text = "A p-value is the share of a class's own rows that lie as far from it. Several may fit, or none.";
  const list = table("Each class's p-value", columns, items, { step: 10 });
  return h("div", {}, h("h3", {}, "Claims"), h("p.muted", {}, text), list);
}

/** With one class, the class and its probability are the same for every row, and say nothing. */
function acceptance(answer, prediction, classes, heading) {
  const { novel, p_value: pValue } = prediction.novelty;
  const figures = h(
    "dl.verdict",
    { "aria-live": "polite" },
    figure("Verdict", [novel ? "Rejected: not " : "Accepted as ", classes.chip(prediction.class)]),
    figure("p-value", number(pValue, 2)),
  );
  const reason = "This row lies farther out than nearly all of the class's own rows.";
  return card(
    heading,
    novel && h("p.notice.bad", {}, h("b", {}, "Rejected. "), reason),
    figures,
    contributionBars(answer, prediction),
  );
}

export function verdict(answer, prediction, classes, heading) {
  if (classes.labels.length === 1) return acceptance(answer, prediction, classes, heading);
  const [{ novel, p_value: pValue }, claim] = [prediction.novelty, prediction.claim];
  const figures = h(
    "dl.verdict",
    { "aria-live": "polite" },
    figure(novel ? "Nearest class" : "Class", classes.chip(prediction.class)),
    figure("Probability", percent(prediction.probabilities[classes.index(prediction.class)])),
    figure(`Distance to unit ${prediction.unit}`, number(prediction.distance)),
    figure("Novelty p-value", [number(pValue, 2), !novel && h("small", {}, "like the training rows")]),
    claim && figure("Claimed", [classes.chip(claim.class), " ", outcome(claim.accepted)]),
  );
  const doubt =
    "This row lies farther out than nearly all rows like the training data, so don't rely on its class or its probability.";
  return card(
    heading,
    novel && h("p.notice.warn", {}, h("b", {}, "None of these. "), doubt),
    figures,
    h("div.halves", {}, distanceBars(answer, prediction, classes), contributionBars(answer, prediction)),
    prediction.class_p_values && claims(prediction, classes),
  );
}
