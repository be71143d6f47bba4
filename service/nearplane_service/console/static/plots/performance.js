// Where a version errs: the confusion matrix, each class's scores, and the ROC and precision-recall curves.

import { fill, h } from "../dom.js";
import { count, percent, whole } from "../format.js";
import { legend } from "../parts/classes.js";
import { segments } from "../parts/controls.js";
import { card, table } from "../parts/layout.js";
import { confusionPlot } from "./confusion.js";
import { literal, plot } from "./plot.js";

const area = (value) => value.toFixed(3);
const BY_CLASS = [
  ["Precision", "precision", percent],
  ["Recall", "recall", percent],
  ["Specificity", "specificity", percent],
  ["F1", "f1", percent],
  ["ROC area", "roc_auc", area],
  ["Average precision", "average_precision", area],
];

function classTable({ per_class: items }, classes) {
  const columns = BY_CLASS.filter(([, key]) => items.some((of) => of[key] !== null)).map(([title, key, write]) => ({
    title,
    numeric: true,
    cell: (of) => (of[key] === null ? "–" : write(of[key])),
  }));
  const leading = [
    { title: "Class", cell: (of) => classes.chip(of.class) },
    { title: "Rows", numeric: true, cell: (of) => whole(of.support) },
  ];
  return h("div.labelled", {}, table("Scores by class", [...leading, ...columns], items, { tall: true }));
}

function curvePlot(name, curves, classes, [x, xTitle], [y, yTitle]) {
  const axis = (title) => ({ title, tickformat: ".0%", range: [-0.02, 1.02] });
  const trace = (curve) => ({
    x: curve[x],
    y: curve[y],
    mode: "lines",
    line: { color: classes.color(curve.class), width: 2 },
    hovertext: curve[x].map((at, point) => `${literal(curve.class)}: ${percent(at)}, ${percent(curve[y][point])}`),
    hoverinfo: "text",
  });
  return plot(name, 300, () => ({ traces: curves.map(trace), layout: { xaxis: axis(xTitle), yaxis: axis(yTitle) } }));
}

function curvePlots({ curves, per_class: items }, classes) {
  if (!curves) return h("p.placeholder", {}, "Curves were not recorded for this version.");
  if (curves.length === 0) return h("p.placeholder", {}, "A curve needs rows of a class, and of another.");
  const recall = ["recall", "Recall"];
  const hasMore = items.filter((of) => of.roc_auc !== null).length > curves.length;
  return [
    legend({ ...classes, labels: curves.map((curve) => curve.class) }),
    hasMore && h("p.muted", {}, `Only the ${curves.length} classes that are set apart worst are drawn.`),
    h(
      "div.halves",
      {},
      curvePlot("ROC curves", curves, classes, ["false_positive_rate", "False positive rate"], recall),
      curvePlot("Precision-recall curves", curves, classes, recall, ["precision", "Precision"]),
    ),
  ];
}

/** `measures` are {title, scores}, of which one is shown at a time. */
export function performanceCards(measures, classes) {
  const [matrix, matrixText, curves, curveText] = [h("div.stack"), h("span"), h("div.stack"), h("span")];
  function show({ title, scores }) {
    const source = `${title}, ${count(scores.rows, "row")}.`;
    fill(matrixText, `${source} Blue is right, and red is wrong.`);
    fill(matrix, confusionPlot(scores.confusion), classTable(scores, classes));
    fill(curveText, `${source} Each class against the rest, as the threshold on its probability falls.`);
    fill(curves, curvePlots(scores, classes));
  }
  show(measures[0]);
  const options = measures.map((measure) => [measure, measure.title]);
  const tools = measures.length > 1 && segments("Measured on", options, measures[0], show);
  return [
    card({ title: "Confusion matrix", text: matrixText, tools }, matrix),
    card({ title: "ROC and precision-recall", text: curveText }, curves),
  ];
}
