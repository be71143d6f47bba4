// Where a version errs: the confusion matrix, each class's scores, and the ROC, precision-recall and learning curves.

import { count, fixed, percent, shortenApart, whole } from "../format.js";
import { legend } from "../parts/classes.js";
import { Segments } from "../parts/controls.js";
import { Card, Folded, Table, placeholder } from "../parts/layout.js";
import { shareColumns } from "../parts/scores.js";
import { html, useState } from "../view.js";
import { LEGEND, literal, plot } from "./plot.js";

const MOST_WITH_ZEROS = 8;
const MOST_WITH_COUNTS = 40;
const MOST_WITH_HOVER = 200;
const MOST_UPRIGHT_LETTERS = 3;
const FEW_POINTS = 30;
const [RIGHT, WRONG] = ["#2f62c9", "#d9534a"];

/** A cell's shade is its share of the true class's `totals`, so that a rare class shows too. */
export function confusionPlot(
  { classes, counts },
  { label = "Confusion matrix", verb = "Classified as", totals } = {},
) {
  totals ??= counts.map((row) => row.reduce((sum, value) => sum + value, 0));
  const shares = counts.map((row, actual) => row.map((value) => value / (totals[actual] || 1)));
  // Mistakes are negative, and a root lifts the small ones out of the background.
  const z = shares.map((row, actual) => row.map((share, given) => (actual === given ? share : -Math.sqrt(share))));
  const names = classes.map(String);
  const explain = (actual, given) =>
    `${count(counts[actual][given], "row")} of ${names[actual]} (${percent(shares[actual][given])}) ` +
    `${verb.toLowerCase()} ${names[given]}`;
  return (classes.length <= MOST_WITH_COUNTS ? asTable : asHeatMap)({ label, verb, names, counts, z, explain });
}

/** The names of its rows and columns stay in view while it scrolls. */
function asTable({ label, verb, names, counts, z, explain }) {
  const [isDense, short] = [names.length > MOST_WITH_ZEROS, shortenApart(names, 30)];
  const isSideways = isDense && names.some((name) => name.length > MOST_UPRIGHT_LETTERS);
  const heading = (scope, at) => html`<th scope=${scope} title=${names[at]}><bdi>${short[at]}</bdi></th>`;
  const cell = (actual) => (value, given) => {
    const strength = Math.abs(z[actual][given]);
    const background = `color-mix(in srgb, ${actual === given ? RIGHT : WRONG} ${100 * strength}%, var(--grid))`;
    const color = strength > 0.7 ? "#ffffff" : value ? "var(--text)" : "var(--muted)";
    return html`<td title=${explain(actual, given)} style=${{ background, color }}>
      ${value || !isDense ? whole(value) : ""}
    </td>`;
  };
  return html`<div class="matrix" role="figure" aria-label=${label}>
    <div class="scroll" role="group" aria-label="Counts" tabindex="0">
      <table class="${isDense ? "dense" : ""} ${isSideways ? "sideways" : ""}">
        <thead><tr><td>True class ↓<br />${verb} →</td>${names.map((_, at) => heading("col", at))}</tr></thead>
        <tbody>${counts.map((row, at) => html`<tr>${heading("row", at)}${row.map(cell(at))}</tr>`)}</tbody>
      </table>
    </div>
  </div>`;
}

function asHeatMap({ label, verb, names, z, explain }) {
  const hovertext =
    names.length <= MOST_WITH_HOVER && z.map((row, actual) => row.map((_, given) => literal(explain(actual, given))));
  return plot(label, 800, (colors, width) => {
    const every = Math.ceil(names.length / MOST_WITH_COUNTS);
    const tickvals = [...names.keys()].filter((place) => place % every === 0);
    const short = shortenApart(names, width < 440 ? 12 : 30);
    const axis = { tickvals, ticktext: tickvals.map((place) => literal(short[place])), showgrid: false, ticks: "" };
    const colorscale = [WRONG, colors.grid, RIGHT].map((color, at) => [at / 2, color]);
    const hover = hovertext ? { hovertext, hoverinfo: "text" } : { hoverinfo: "skip" };
    return {
      traces: [{ type: "heatmap", z, zmin: -1, zmax: 1, colorscale, showscale: false, ...hover }],
      xaxis: { ...axis, title: verb, autotickangles: [0, -35, -90], range: [-0.5, names.length - 0.5] },
      yaxis: { ...axis, title: "True class", range: [names.length - 0.5, -0.5] },
    };
  });
}

function classTable({ per_class: items }, classes) {
  const area = (title, key) =>
    items.some((of) => of[key] !== null) && {
      title,
      kind: "number",
      cell: (of) => (of[key] === null ? "–" : fixed(of[key])),
    };
  const columns = [
    { title: "Class", cell: (of) => classes.chip(of.class) },
    { title: "Rows", kind: "number", cell: (of) => whole(of.support) },
    ...shareColumns({ precision: "Precision", recall: "Recall", specificity: "Specificity", f1: "F1" }, items),
    area("ROC area", "roc_auc"),
    area("Average precision", "average_precision"),
  ];
  return html`<div class="labelled"><${Table} label="Scores by class" columns=${columns} items=${items} tall /></div>`;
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
  const hasMore = items.filter((of) => of.roc_auc !== null).length > curves.length;
  return html`
    ${legend(
      classes,
      curves.map((curve) => curve.class),
    )}
    ${hasMore && html`<p class="muted">Only the ${curves.length} classes that are set apart worst are drawn.</p>`}
    <div class="halves">
      ${curvePlot("ROC curves", ["false_positive_rate", "False positive rate"], recall)}
      ${curvePlot("Precision-recall curves", recall, ["precision", "Precision"])}
    </div>`;
}

function claimsTable({ claims, per_class: items, alpha }) {
  const totals = claims.classes.map((label) => items.find((of) => of.class === label)?.support);
  return html`<${Folded} title="Claimed against true class" summary="Rows that would be accepted, at alpha ${alpha}">
    ${confusionPlot(claims, { label: "Accepted claims", verb: "Accepted as", totals })}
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
  const byEpoch = (traces, yaxis) => ({
    ...LEGEND,
    traces,
    xaxis: xaxis(),
    yaxis,
    hovermode: "x unified",
    uirevision: "kept",
  });

  const accuracy = plot("Accuracy by epoch", 270, (colors) => {
    const traces = [line("Training rows", "train_accuracy", colors.accent, ".1%")];
    if (points.some((point) => point.validation_accuracy !== null))
      traces.push(line("Validation data", "validation_accuracy", "#e8862a", ".1%", "dot"));
    // Around a level line, Plotly's own range would pass 100%.
    const isLevel = new Set(traces.flatMap(({ y }) => y)).size === 1;
    return byEpoch(traces, {
      title: "Accuracy",
      tickformat: ".1~%",
      ...(isLevel ? { range: [0, 1.05] } : { autorange: true }),
    });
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
