// Spectra by class.

import { literal, plot } from "./plot.js";

/** `current()` gives {curves, labels, classes, ranges}, of which the ranges are shaded. `onRange` is told of a drag. */
export function spectraPlot(label, current, onRange) {
  return plot(label, 300, (colors) => {
    const { curves, labels, classes, ranges = [] } = current();
    const { axis, bounds, rows } = curves;
    // A null breaks the line between two pieces.
    const broken = (values) => bounds.slice(1).flatMap((stop, at) => [...values.slice(bounds[at], stop), null]);
    const x = broken(axis ?? rows[0].map((_, at) => at + 1));
    const traces = rows.map((row, at) => ({
      x,
      y: broken(row),
      mode: "lines",
      line: { color: classes.color(labels[at]), width: 1 },
      opacity: 0.7,
      text: literal(labels[at]),
      hoverinfo: "x+y+text",
    }));
    const shade = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", opacity: 0.14, line: { width: 0 } };
    const places = x.filter((place) => place !== null).sort((first, second) => first - second);
    const layout = {
      xaxis: { title: axis ? null : "Column", range: [places[0], places.at(-1)] },
      shapes: ranges.map(([x0, x1]) => ({ ...shade, x0, x1, fillcolor: colors.accent })),
      ...(onRange && axis && { dragmode: "select", selectdirection: "h", selections: [] }),
    };
    return { traces, layout, onSelect: (event) => event?.range && onRange(event.range.x) };
  });
}
