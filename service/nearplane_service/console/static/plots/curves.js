// The learning curves: the paper's figure 2.

import { h } from "../dom.js";
import { plot } from "./plot.js";

const FEW_POINTS = 30;

/** `points` may grow: call `redraw` then. */
export function learningCurves(points) {
  const line = (name, key, color, format, dash = "solid") => ({
    name,
    x: points.map((point) => point.epoch),
    y: points.map((point) => point[key]),
    mode: points.length <= FEW_POINTS ? "lines+markers" : "lines",
    line: { color, width: 2, dash },
    hovertemplate: `%{y:${format}}`,
  });
  const layout = (yaxis) => ({
    xaxis: {
      title: "Epoch",
      tickformat: ",d",
      showgrid: false,
      showline: true,
      dtick: points.at(-1)?.epoch < 8 ? 1 : undefined,
    },
    yaxis,
    hovermode: "x unified",
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    showlegend: true,
    uirevision: "kept",
  });

  const accuracy = plot("Accuracy by epoch", 270, (colors) => {
    const traces = [line("Training rows", "train_accuracy", colors.accent, ".1%")];
    if (points.some((point) => point.validation_accuracy !== null)) {
      traces.push(line("Validation data", "validation_accuracy", "#e8862a", ".1%", "dot"));
    }
    // Around a level line, Plotly's own range would pass 100%.
    const isLevel = new Set(traces.flatMap(({ y }) => y)).size === 1;
    const range = isLevel ? { range: [0, 1.05] } : { autorange: true };
    return { traces, layout: layout({ title: "Accuracy", tickformat: ".1~%", ...range }) };
  });
  const loss = plot("Loss by epoch", 270, (colors) => {
    const losses = points.map((point) => point.loss);
    const decades = Math.log10(Math.max(...losses) / Math.min(...losses));
    const isSteep = Number.isFinite(decades) && decades > 2;
    const traces = [line("Training rows", "loss", colors.accent, ".4~g")];
    return {
      traces,
      layout: layout({
        title: "Loss",
        ...(isSteep ? { type: "log", dtick: Math.ceil(decades / 6) } : { type: "linear" }),
      }),
    };
  });
  return {
    element: h("div.halves", {}, accuracy, loss),
    redraw: () => [accuracy, loss].forEach((figure) => figure.redraw()),
  };
}
