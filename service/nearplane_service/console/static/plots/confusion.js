// The confusion matrix. A cell's shade is its share of the true class, so that a rare class shows too.

import { h } from "../dom.js";
import { count, percent, shortenApart, whole } from "../format.js";
import { scroller } from "../parts/layout.js";
import { literal, plot } from "./plot.js";

const MOST_WITH_ZEROS = 8;
const MOST_WITH_COUNTS = 40;
const MOST_WITH_HOVER = 200;
const [RIGHT, WRONG] = ["#2f62c9", "#d9534a"];

export function confusionPlot({ classes, counts }) {
  const totals = counts.map((row) => row.reduce((sum, value) => sum + value, 0) || 1);
  const shares = counts.map((row, actual) => row.map((value) => value / totals[actual]));
  // Mistakes are negative, and a root lifts the small ones out of the background.
  const z = shares.map((row, actual) => row.map((share, given) => (actual === given ? share : -Math.sqrt(share))));
  const names = classes.map(String);
  const explain = (actual, given) =>
    `${count(counts[actual][given], "row")} of ${names[actual]} (${percent(shares[actual][given])}) ` +
    `classified as ${names[given]}`;
  return classes.length <= MOST_WITH_COUNTS ? asTable(names, counts, z, explain) : asHeatMap(names, z, explain);
}

/** The names of its rows and columns stay in view while it scrolls. */
function asTable(names, counts, z, explain) {
  const isSmall = names.length <= MOST_WITH_ZEROS;
  const short = shortenApart(names, 30);
  const heading = (scope) => (name, at) => h("th", { scope, title: name }, h("bdi", {}, short[at]));
  const cell = (actual) => (value, given) => {
    const strength = Math.abs(z[actual][given]);
    const background = `color-mix(in srgb, ${actual === given ? RIGHT : WRONG} ${100 * strength}%, var(--grid))`;
    const color = strength > 0.7 ? "#ffffff" : value ? "var(--text)" : "var(--muted)";
    const text = value || isSmall ? whole(value) : "";
    return h("td", { title: explain(actual, given), style: { background, color } }, text);
  };
  const corner = h("td", {}, "True class ↓", h("br"), "Classified as →");
  const matrix = h(
    isSmall ? "table" : "table.dense",
    {},
    h("thead", {}, h("tr", {}, corner, names.map(heading("col")))),
    h(
      "tbody",
      {},
      names.map((name, at) => h("tr", {}, heading("row")(name, at), counts[at].map(cell(at)))),
    ),
  );
  return h("div.matrix", { role: "figure", "aria-label": "Confusion matrix" }, scroller("Counts", matrix));
}

function asHeatMap(names, z, explain) {
  const hovertext =
    names.length <= MOST_WITH_HOVER
      ? z.map((row, actual) => row.map((_, given) => literal(explain(actual, given))))
      : undefined;
  return plot("Confusion matrix", 800, (colors, width) => {
    const every = Math.ceil(names.length / MOST_WITH_COUNTS);
    const tickvals = [...names.keys()].filter((place) => place % every === 0);
    const short = shortenApart(names, width < 440 ? 12 : 30);
    const axis = { tickvals, ticktext: tickvals.map((place) => literal(short[place])), showgrid: false, ticks: "" };
    const colorscale = [
      [0, WRONG],
      [0.5, colors.grid],
      [1, RIGHT],
    ];
    const hoverinfo = hovertext ? "text" : "skip";
    return {
      traces: [{ type: "heatmap", z, zmin: -1, zmax: 1, colorscale, showscale: false, hovertext, hoverinfo }],
      layout: {
        xaxis: { ...axis, title: "Classified as", autotickangles: [0, -35, -90], range: [-0.5, names.length - 0.5] },
        yaxis: { ...axis, title: "True class", range: [names.length - 0.5, -0.5] },
      },
    };
  });
}
