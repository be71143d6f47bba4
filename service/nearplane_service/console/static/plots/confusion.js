// The confusion matrix. A cell's shade is its share of the true class, so that a rare class shows too.

import { count, percent, shorten } from "../format.js";
import { scroller } from "../parts/layout.js";
import { literal, plot } from "./plot.js";

const MOST_WITH_COUNTS = 40;
const MOST_WITH_HOVER = 200;
const CELL = 26;

export function confusionPlot({ classes, counts }) {
  const places = classes.map((_, index) => index);
  const totals = counts.map((row) => row.reduce((sum, value) => sum + value, 0) || 1);
  const shares = counts.map((row, actual) => row.map((value) => value / totals[actual]));
  // Mistakes are negative, and a root lifts the small ones out of the background.
  const z = shares.map((row, actual) => row.map((share, given) => (actual === given ? share : -Math.sqrt(share))));
  const explain = (value, actual, given) =>
    `${count(value, "row")} of ${literal(classes[actual])} (${percent(shares[actual][given])})<br>` +
    `classified as ${literal(classes[given])}`;
  const hovertext =
    classes.length <= MOST_WITH_HOVER
      ? counts.map((row, actual) => row.map((value, given) => explain(value, actual, given)))
      : undefined;
  const withCounts = classes.length <= MOST_WITH_COUNTS;
  // Long names are set at a slant, and need room below.
  const longest = Math.min(30, Math.max(...classes.map((label) => String(label).length)));
  const height = (withCounts ? Math.max(300, classes.length * CELL + 90) : 760) + 5 * Math.max(0, longest - 8);

  const figure = plot("Confusion matrix", height, (colors, width) => {
    const every = Math.ceil(classes.length / MOST_WITH_COUNTS);
    const tickvals = places.filter((place) => place % every === 0);
    const ticktext = tickvals.map((place) => literal(shorten(classes[place], width < 440 ? 12 : 30)));
    const axis = { tickvals, ticktext, showgrid: false, ticks: "", fixedrange: withCounts };
    const gap = withCounts ? 2 : 0;
    const colorscale = [
      [0, "#d9534a"],
      [0.5, colors.grid],
      [1, "#2f62c9"],
    ];
    const cells = { type: "heatmap", z, zmin: -1, zmax: 1, colorscale, showscale: false, xgap: gap, ygap: gap };
    const hover = { hovertext, hoverinfo: hovertext ? "text" : "skip" };
    return {
      traces: [{ ...cells, ...hover }, ...(withCounts ? [countLabels(counts, z, colors)] : [])],
      layout: {
        xaxis: {
          ...axis,
          title: "Classified as",
          autotickangles: [0, -35, -90],
          ticklabeloverflow: "allow",
          range: [-0.5, classes.length - 0.5],
        },
        yaxis: { ...axis, title: "True class", range: [classes.length - 0.5, -0.5] },
        margin: { l: 10, r: 4, t: withCounts ? 4 : 26, b: 10 },
      },
      still: withCounts,
    };
  });
  if (withCounts) figure.style.minWidth = `${classes.length * CELL + 70}px`;
  return scroller("Confusion matrix", figure);
}

function countLabels(counts, z, colors) {
  const isSmall = counts.length <= 8;
  const cells = counts
    .flatMap((row, y) => row.map((value, x) => ({ x, y, value })))
    .filter(({ value }) => value || isSmall);
  const color = ({ x, y, value }) => (Math.abs(z[y][x]) > 0.7 ? "#ffffff" : value ? colors.text : colors.muted);
  return {
    mode: "text",
    x: cells.map(({ x }) => x),
    y: cells.map(({ y }) => y),
    text: cells.map(({ value }) => String(value)),
    textfont: { size: isSmall ? 14 : 10, color: cells.map(color) },
    hoverinfo: "skip",
  };
}
