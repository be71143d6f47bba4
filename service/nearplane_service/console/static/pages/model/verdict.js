// One prediction on one card: its verdict, and why.

import { call } from "../../api.js";
import { join, number, percent, placeOf, sentence } from "../../format.js";
import { Card, Folded, Table, facts } from "../../parts/layout.js";
import { VERDICT_TONES, isOneClass } from "../../parts/scores.js";
import { barPlot, byFeature } from "../../plots/plot.js";
import { html } from "../../view.js";
import { describePolicy, hasAcceptance, tooFewFor } from "./policy.js";

const EXPLAINING = "row,class,verdict,unit,distance,distances,probabilities,novelty,contributions";

/** With each class's p-value too, unless the version comes from a release that kept none. */
export async function classifyExplained(version, path, { query, ...request }) {
  const outputs = join([EXPLAINING, !isOneClass(version) && "reasons", hasAcceptance(version) && "plot"], ",");
  const ask = (asked) => call(path, { ...request, query: { ...query, outputs: asked } });
  return ask(`${outputs},class_p_values`).catch((error) =>
    error.code === "no_class_p_values" ? ask(outputs) : Promise.reject(error),
  );
}

function distances(prediction, answer, classes) {
  const units = prediction.distances
    .map((value, unit) => ({ label: answer.unit_classes[unit], unit, value }))
    .sort((first, second) => first.value - second.value);
  const bars = [...Map.groupBy(units, ({ label }) => label).values()].map(([{ label, unit, value }]) => ({
    name: [classes.chip(label), ` · unit ${unit}`],
    value,
    text: number(value),
    color: classes.color(label),
  }));
  return html`<div><h3>Distances</h3>${barPlot("Distances", bars, ["Nearest unit", "The shortest wins"])}</div>`;
}

function explanation(version, values, { label, heading, ...style }) {
  const places = version.features.map(({ name }) => placeOf(name));
  return html`<div><h3>${heading}</h3>${byFeature(label, version, values, { ...style, places })}</div>`;
}

function reasons(version, prediction, answer, classes) {
  const rivals = classes.labels.filter((label) => label !== prediction.class);
  const odds = (label) => prediction.probabilities[classes.index(label)];
  const nearest = (label) => Math.min(...prediction.distances.filter((_, unit) => answer.unit_classes[unit] === label));
  const [runnerUp] = rivals.sort((first, second) => odds(second) - odds(first) || nearest(first) - nearest(second));
  return explanation(version, prediction.reasons, {
    label: "Reasons",
    heading: html`Why <bdi>${String(prediction.class)}</bdi>, and not <bdi>${String(runnerUp)}</bdi>`,
    axis: { title: "Positive speaks for the winner" },
    write: (value) => number(value, 2),
    color: (value) => classes.color(value < 0 ? runnerUp : prediction.class),
  });
}

const contributions = (version, prediction) =>
  explanation(version, prediction.contributions, {
    label: "Contributions",
    heading: "Where it doesn't fit",
    axis: { title: "Share of the residual", tickformat: ".2~%" },
    write: percent,
  });

function typicality({ class_p_values: pValues }, classes, alpha) {
  const items = pValues.map((value, at) => [classes.labels[at], value]).sort(([, first], [, second]) => second - first);
  const columns = [
    { title: "Class", cell: ([label]) => classes.chip(label) },
    { title: "p-value", kind: "number", cell: ([, value]) => number(value, 2) },
    { title: `At alpha ${alpha}`, cell: ([, value]) => (value > alpha ? "typical" : "atypical") },
  ];
  return html`<${Folded} title="How typical it is of each class">
    <p class="muted">
      A p-value is the share of a class's own rows that lie as far from it. Being typical is not enough for a claim.
    </p>
    <${Table} label="Each class's p-value" columns=${columns} items=${items} step=${10} />
  <//>`;
}

/** The answer after the verdict's own word, and the reason for it. */
function inWords({ verdict, class: winner, novelty: { novel }, claim }, version, classes, alpha) {
  const farOut = "It lies farther out than nearly all good rows.";
  if (isOneClass(version)) return [[novel ? ": not " : " as ", classes.chip(classes.labels[0])], novel && farOut];
  const unsure = "No class is probable enough.";
  if (!claim && novel) return [": none of these", farOut];
  if (!claim)
    return verdict === "accepted" ? [[" as ", classes.chip(winner)]] : [[": perhaps ", classes.chip(winner)], unsure];
  if (verdict === "accepted") return [[" as claimed: ", classes.chip(claim.class)]];
  if (verdict === "unclear") return [[" whether it is ", classes.chip(claim.class)], unsure];
  const why = novel
    ? farOut
    : claim.p_value <= alpha && winner === claim.class
      ? "It is atypical of that class."
      : "Another class is nearer.";
  return [[": not ", classes.chip(claim.class)], why];
}

export function VerdictCard({ answer, prediction, version, classes, ...heading }) {
  const { verdict, novelty, class: winner } = prediction;
  const [{ alpha }, classifies] = [answer.policy, !isOneClass(version)];
  const [words, why] = inWords(prediction, version, classes, alpha);
  // Probabilities are shares among the known classes, and would contradict a rejection.
  const isRejected = verdict === "rejected";
  const grounds =
    (isRejected && (novelty.novel || winner === prediction.claim?.class)) || !classifies ? contributions : reasons;
  const figures = [
    classifies && (isRejected || prediction.claim) && ["Nearest class", classes.chip(winner)],
    classifies && !isRejected && ["Probability", percent(prediction.probabilities[classes.index(winner)])],
    [`Distance to unit ${prediction.unit}`, number(prediction.distance)],
    ["Novelty p-value", number(novelty.p_value, 2)],
  ];
  return html`<${Card} ...${heading}>
    <div class="notice verdict ${VERDICT_TONES[verdict]}" role="status">
      <strong>${sentence(verdict)}${words}</strong>
      <p>${join([why, `Decided by ${describePolicy(version, answer.policy)}.`, tooFewFor(version, alpha)], " ")}</p>
    </div>
    ${facts(figures)}
    <div class="halves">
      ${classifies && distances(prediction, answer, classes)}
      ${(classifies || isRejected) && grounds(version, prediction, answer, classes)}
    </div>
    ${classifies && prediction.class_p_values && typicality(prediction, classes, alpha)}
  <//>`;
}
