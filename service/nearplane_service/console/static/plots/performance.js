// Where a version errs: the confusion matrix, each class's scores, and the ROC, precision-recall and learning curves.

import { count, fixed, percent, total, whole } from "../format.js";
import { legend } from "../parts/classes.js";
import { Segments } from "../parts/controls.js";
import { Card, Folded, Table, placeholder } from "../parts/layout.js";
import { shareColumns } from "../parts/scores.js";
import { html, useState } from "../view.js";
import { literal, plot } from "./plot.js";

const MOST_WITH_ZEROS = 8;
const MOST_DRAWN = 40;
const MOST_UPRIGHT_LETTERS = 3;
const FEW_POINTS = 30;
const [RIGHT, WRONG] = ["#2f62c9", "#d9534a"];

/** The places of the `most` classes that take part in the most mistakes, in their own order. */
export function mostConfused(counts, most) {
  const between = (one, other) => (one === other ? 0 : counts[one][other] + counts[other][one]);
  const mistakes = counts.map((row, at) => total(row.keys(), (other) => between(at, other)));
  const worst = [...counts.keys()].sort((first, second) => mistakes[second] - mistakes[first]);
  return worst.slice(0, most).sort((first, second) => first - second);
}

/** A cell's shade is its share of the true class's `totals`, so that a rare class shows too. */
export function confusionPlot({ classes, counts }, label = "Confusion matrix", verb = "Classified as", totals = []) {
  const [names, shown] = [classes.map(String), mostConfused(counts, MOST_DRAWN)];
  const isDense = names.length > MOST_WITH_ZEROS;
  const isSideways = isDense && names.some((name) => name.length > MOST_UPRIGHT_LETTERS);
  const heading = (scope, at) => html`<th scope=${scope}><bdi class="name">${names[at]}</bdi></th>`;
  const cell = (actual) => (given) => {
    const value = counts[actual][given];
    const share = value && value / (totals[actual] ?? total(counts[actual], Number));
    // A root lifts the small mistakes out of the background.
    const [fill, strength] = actual === given ? [RIGHT, share] : [WRONG, Math.sqrt(share)];
    const background = `color-mix(in srgb, ${fill} ${100 * strength}%, var(--grid))`;
    const color = strength > 0.7 ? "#ffffff" : value ? "var(--text)" : "var(--muted)";
    const rows = `${count(value, "row")} of ${names[actual]} (${percent(share)})`;
    const title = `${rows} ${verb.toLowerCase()} ${names[given]}`;
    return html`<td title=${title} style=${{ background, color }}>${value || !isDense ? whole(value) : ""}</td>`;
  };
  return html`<div class="matrix" role="figure" aria-label=${label}>
    ${shown.length < names.length && html`<small>The ${MOST_DRAWN} classes with the most mistakes are drawn.</small>`}
    <div class="scroll labelled" role="group" aria-label="Counts" tabindex="0">
      <table class="${isDense ? "dense" : ""} ${isSideways ? "sideways" : ""}">
        <thead><tr><td>True class ↓<br />${verb} →</td>${shown.map((at) => heading("col", at))}</tr></thead>
        <tbody>${shown.map((at) => html`<tr>${heading("row", at)}${shown.map(cell(at))}</tr>`)}</tbody>
      </table>
    </div>
  </div>`;
}

function classTable({ per_class: items }, classes) {
  const columns = [
    { title: "Class", cell: (of) => classes.chip(of.class) },
    { title: "Rows", kind: "number", cell: (of) => whole(of.support) },
    ...shareColumns({ precision: "Precision", recall: "Recall", specificity: "Specificity", f1: "F1" }, items),
    ...shareColumns({ roc_auc: "ROC area", average_precision: "Average precision" }, items, fixed),
  ];
  return html`<${Table} label="Scores by class" columns=${columns} items=${items} look="tall labelled" />`;
}

function curvePlots({ curves, per_class: items }, classes) {
  if (!curves) return placeholder("Curves were not recorded for this version.");
  if (curves.length === 0) return placeholder("A curve needs rows of a class, and of another.");
  function curvePlot(label, [x, xTitle], [y, yTitle]) {
    const axis = (title) => ({ title, tickformat: ".0%", range: [-0.02, 1.02] });
    const trace = (curve) => ({
      x: curve[x],
      y: curve[y],
      mode: "lines",
      line: { color: classes.color(curve.class), width: 2 },
      hovertext: curve[x].map((at, point) => `${literal(curve.class)}: ${percent(at)}, ${percent(curve[y][point])}`),
      hoverinfo: "text",
    });
    return plot(label, 300, () => ({ traces: curves.map(trace), xaxis: axis(xTitle), yaxis: axis(yTitle) }));
  }
  const recall = ["recall", "Recall"];
  const labels = curves.map((curve) => curve.class);
  const hasMore = items.filter((of) => of.roc_auc !== null).length > curves.length;
  return html`
    ${legend(classes, labels)}
    ${hasMore && html`<p class="muted">Only the ${curves.length} classes that are set apart worst are drawn.</p>`}
    <div class="halves">
      ${curvePlot("ROC curves", ["false_positive_rate", "False positive rate"], recall)}
      ${curvePlot("Precision-recall curves", recall, ["precision", "Precision"])}
    </div>`;
}

function claimsTable({ claims, per_class: items, alpha }) {
  const totals = claims.classes.map((label) => items.find((of) => of.class === label)?.support);
  return html`<${Folded} title="Claimed against true class" summary="Rows that would be accepted, at alpha ${alpha}">
    ${confusionPlot(claims, "Accepted claims", "Accepted as", totals)}
  <//>`;
}

/** `measures` are {title, scores}, of which one is shown at a time. */
export function Performance({ measures, classes }) {
  const [chosen, setChosen] = useState(0);
  const { title, scores } = measures[chosen] ?? measures[0];
  const source = `${title}, ${count(scores.rows, "row")}.`;
  const options = measures.map((measure, at) => [at, measure.title]);
  const tools =
    measures.length > 1 &&
    html`<${Segments} label="Measured on" options=${options} value=${chosen} onValue=${setChosen} />`;
  return html`
    <${Card} title="Confusion matrix" text="${source} Blue is right, and red is wrong." tools=${tools}>
      ${confusionPlot(scores.confusion)}${classTable(scores, classes)}${scores.claims && claimsTable(scores)}
    <//>
    <${Card} title="ROC and precision-recall"
      text="${source} Each class against the rest, as the threshold on its probability falls.">
      ${curvePlots(scores, classes)}
    <//>`;
}

/** The paper's figure 2. */
export function learningCurves(points) {
  const line = (name, key, color, format, dash = "solid") => ({
    name,
    x: points.map((point) => point.epoch),
    y: points.map((point) => point[key]),
    mode: points.length <= FEW_POINTS ? "lines+markers" : "lines",
    line: { color, width: 2, dash },
    hovertemplate: `%{y:${format}}`,
  });
  const dtick = points.at(-1).epoch < 8 ? 1 : undefined;
  const xaxis = () => ({ title: "Epoch", tickformat: ",d", showgrid: false, showline: true, dtick });
  const byEpoch = (traces, yaxis) => ({ showlegend: true, traces, xaxis: xaxis(), yaxis, hovermode: "x unified" });

  const accuracy = plot("Accuracy by epoch", 270, (colors) => {
    const traces = [line("Training rows", "train_accuracy", colors.accent, ".1%")];
    if (points.some((point) => point.validation_accuracy !== null))
      traces.push(line("Validation data", "validation_accuracy", "#e8862a", ".1%", "dot"));
    return byEpoch(traces, { title: "Accuracy", tickformat: ".1~%", maxallowed: 1.02 });
  });
  const loss = plot("Loss by epoch", 270, (colors) => {
    const losses = points.map((point) => point.loss);
    const decades = Math.log10(Math.max(...losses) / Math.min(...losses));
    const scale =
      Number.isFinite(decades) && decades > 2 ? { type: "log", dtick: Math.ceil(decades / 6) } : { type: "linear" };
    return byEpoch([line("Training rows", "loss", colors.accent, ".4~g")], { title: "Loss", ...scale });
  });
  return html`<div class="halves">${accuracy}${loss}</div>`;
}
