// How far each class's rows lie from a one-class model, against the limit beyond which they are rejected.

import { fill, h } from "../dom.js";
import { number, shorten } from "../format.js";
import { palette } from "../parts/classes.js";
import { segments } from "../parts/controls.js";
import { card } from "../parts/layout.js";
import { describeAcceptance } from "../parts/scores.js";
import { literal, plot } from "./plot.js";

const MOST_CLASSES = 30;
const GOLDEN = 0.618034;

export function acceptanceCard({ levels, distances }) {
  const shown = distances.slice(0, MOST_CLASSES);
  const classes = palette(shown.map((of) => of.class));
  const summary = h("p", { role: "status" });
  let level = levels[0];

  const figure = plot("Distances by class, against the limit", 110 + 44 * shown.length, (colors) => {
    const { limit } = level;
    // A log scale has no place for 0.
    const least = Math.min(...[limit, ...shown.flatMap(({ values }) => values)].filter((value) => value > 0), 1);
    const traces = shown.map(({ class: label, values }, place) => ({
      x: values.map((value) => Math.max(value, least)),
      y: values.map((_, at) => place + 0.6 * (((at * GOLDEN) % 1) - 0.5)),
      mode: "markers",
      marker: { color: classes.color(label), size: 7, symbol: values.map((value) => (value < limit ? "circle" : "x")) },
      text: values.map((value) => `${literal(label)}: ${number(value)}`),
      hoverinfo: "text",
    }));
    const at = Math.max(limit, least);
    const line = { color: colors.text, width: 1.5, dash: "dash" };
    return {
      traces: [...traces, { x: [at, at], y: [-0.6, shown.length - 0.4], mode: "lines", line, hoverinfo: "skip" }],
      layout: {
        xaxis: { title: "Distance (log scale)", type: "log", minorloglabels: "complete" },
        yaxis: {
          tickvals: shown.map((_, place) => place),
          ticktext: shown.map((of) => literal(shorten(of.class, 30))),
          range: [shown.length - 0.4, -0.6],
          fixedrange: true,
          showgrid: false,
        },
      },
    };
  });

  function show(chosen) {
    level = chosen;
    fill(summary, `At alpha ${level.alpha} the limit is ${number(level.limit)}: ${describeAcceptance(level)}.`);
    figure.redraw();
  }

  show(level);
  const options = levels.map((one) => [one, `alpha ${one.alpha}`]);
  const text =
    "Rows beyond the dashed limit are rejected. The class's own rows are measured by fits that had not seen them." +
    (distances.length > shown.length ? ` Only the first ${MOST_CLASSES} classes are drawn.` : "");
  return card({ title: "Acceptance", text, tools: segments("Alpha", options, level, show) }, summary, figure);
}
