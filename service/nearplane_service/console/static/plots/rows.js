// Sampled rows as markers, in their classes' colours and symbols.

import { literal } from "./plot.js";

/** `place(item)` gives [x, y]. */
export function rowMarkers(items, place, classes, colors) {
  const places = items.map(place);
  const story = ({ class: actual, predicted }) =>
    literal(actual) + (actual === predicted ? "" : `<br>classified as ${literal(predicted)}`);
  return {
    mode: "markers",
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    marker: {
      color: items.map((item) => classes.color(item.class)),
      symbol: items.map((item) => classes.symbol(item.class)),
      size: items.length > 300 ? 7 : 9,
      opacity: 0.9,
      line: { color: colors.surface, width: 0.7 },
    },
    text: items.map(story),
    hovertemplate: "%{text}<br>%{x:.4~g}, %{y:.4~g}<extra></extra>",
  };
}
