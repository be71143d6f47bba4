// The answer of a drift test: the verdict, and the features that moved.

import { h } from "../dom.js";
import { count, number, percent, whole } from "../format.js";
import { plot } from "../plots/plot.js";
import { badge, folded, table } from "./layout.js";

const FEWEST_IN_A_SPECTRUM = 20;
const CHANGES = { gaps: "share of gaps", unseen: "share of new categories", pattern: "against the other features" };

const COLUMNS = [
  { title: "Feature", cell: ({ feature, moved }) => [h("bdi", {}, feature), " ", moved && badge("moved", "warn")] },
  {
    title: "Change",
    cell: ({ change, category }) => (change === "category" ? `share of ${category}` : (CHANGES[change] ?? change)),
  },
  { title: "Shift in deviations", numeric: true, cell: ({ shift }) => `${shift > 0 ? "+" : ""}${number(shift, 2)}` },
  { title: "p-value", numeric: true, cell: ({ p_value: p }) => number(p, 2) },
];

function verdict({ drifted, p_value: p, rows, samples, novel_share: novel, features }) {
  const moved = features.filter((feature) => feature.moved).length;
  const worth = samples < rows ? `, taken as ${count(samples, "sample")}` : "";
  const grounds = ` With p = ${number(p, 2)}, on ${count(rows, "row")}${worth}. Novel rows: ${percent(novel)}.`;
  const named = moved > 0 ? ` Features that moved: ${whole(moved)}.` : " No feature has clearly moved alone.";
  const finding = h("b", {}, drifted ? "These rows have drifted." : "No drift found.");
  return h(`p.notice.${drifted ? "warn" : "good"}`, { role: "status" }, finding, grounds, drifted && named);
}

function alongAxis(placed) {
  const sorted = placed.toSorted((first, second) => first.place - second.place);
  const trace = (items) => ({ x: items.map(({ place }) => place), y: items.map(({ shift }) => shift), hoverinfo: "x+y" });
  return plot("Shift along the axis", 260, (colors) => ({
    traces: [
      { ...trace(sorted), mode: "lines", line: { color: colors.muted, width: 1.5 } },
      { ...trace(sorted.filter(({ moved }) => moved)), mode: "markers", marker: { color: colors.accent, size: 6 } },
    ],
    layout: { yaxis: { title: "Shift in deviations" }, showlegend: false },
  }));
}

export function describeDrift(answer) {
  const { drifted, features } = answer;
  const placed = features.filter(({ place }) => place !== null);
  const shifts = [
    placed.length > FEWEST_IN_A_SPECTRUM && alongAxis(placed),
    table("The most shifted features", COLUMNS, features, { tall: true, step: 50 }),
  ];
  return [verdict(answer), drifted ? shifts : folded("Features", shifts)];
}
