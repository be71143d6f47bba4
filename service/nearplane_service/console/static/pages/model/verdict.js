// One prediction, and why.

import { fill, h } from "../../dom.js";
import { number, percent } from "../../format.js";
import { segments } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { barPlot } from "../../plots/bars.js";

export const EXPLAINING_OUTPUTS = "class,unit,distance,distances,probabilities,novelty,contributions";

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

export function verdict(answer, prediction, classes, heading) {
  const { novel, p_value: pValue } = prediction.novelty;
  const figure = (term, value) => h("div", {}, h("dt", {}, term), h("dd", {}, value));
  const figures = h(
    "dl.verdict",
    { "aria-live": "polite" },
    figure(novel ? "Nearest class" : "Class", classes.chip(prediction.class)),
    figure("Probability", percent(prediction.probabilities[classes.index(prediction.class)])),
    figure(`Distance to unit ${prediction.unit}`, number(prediction.distance)),
    figure("Novelty p-value", [number(pValue, 2), !novel && h("small", {}, "like the training rows")]),
  );
  const doubt =
    "This row lies farther out than nearly all rows like the training data, so don't rely on its class or its probability.";
  return card(
    heading,
    novel && h("p.notice.warn", {}, h("b", {}, "None of these. "), doubt),
    figures,
    h("div.halves", {}, distanceBars(answer, prediction, classes), contributionBars(answer, prediction)),
  );
}
