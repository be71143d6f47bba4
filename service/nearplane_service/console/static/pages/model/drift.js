// The answer of a drift test: what it found, and the features that moved.

import { count, join, number, percent, whole } from "../../format.js";
import { Folded, Table, badge, notice, warnings } from "../../parts/layout.js";
import { alongAxis, axisTitle, spectrumOf } from "../../plots/plot.js";
import { html } from "../../view.js";

const CHANGES = {
  gaps: "share of missing values",
  unseen: "share of new categories",
  pattern: "against the other features",
};
const COLUMNS = [
  { title: "Feature", cell: ({ feature, moved }) => html`<bdi>${feature}</bdi> ${moved && badge("moved", "warn")}` },
  {
    title: "Change",
    cell: ({ change, category }) => (change === "category" ? `share of ${category}` : (CHANGES[change] ?? change)),
  },
  { title: "Shift in deviations", kind: "number", cell: ({ shift }) => `${shift > 0 ? "+" : ""}${number(shift, 2)}` },
  { title: "p-value", kind: "number", cell: ({ p_value: p }) => number(p, 2) },
];

/** Finding nothing in a few samples is no good news. */
export const findingOf = ({ drifted, warnings: found }) =>
  drifted ? "Drifted" : found.some(({ code }) => code === "few_samples") ? "Too few rows to tell" : "No drift found";

export function describeDrift(answer, { reading }) {
  const { drifted, p_value: p, rows, recent_rows: recent, samples, novel_share: novel, features } = answer;
  const moved = features.filter((feature) => feature.moved).length;
  const finding = drifted
    ? `${recent ? `The latest ${count(recent, "row")}` : "These rows"} have drifted`
    : findingOf(answer);
  const worth = samples < rows ? `, taken as ${count(samples, "sample")}` : "";
  const grounds = [
    `With p = ${number(p, 2)}, on ${count(rows, "row")}${worth}.`,
    `Novel rows: ${percent(novel)}.`,
    drifted && (moved > 0 ? `Features that moved: ${whole(moved)}.` : "No feature has clearly moved alone."),
  ];
  const spectrum = spectrumOf(features);
  const style = { xTitle: axisTitle(reading), yaxis: { title: "Shift in deviations" }, isMarked: (one) => one.moved };
  const shifts = html`
    ${spectrum && alongAxis("Shift along the axis", spectrum, "shift", style)}
    <${Table} label="The most shifted features" columns=${COLUMNS} items=${features} look="tall" step=${50} />`;
  return html`
    ${notice(html`<b>${finding}.</b> ${join(grounds, " ")}`, drifted ? "warn" : "")}
    ${warnings(answer.warnings)}
    ${drifted ? shifts : html`<${Folded} title="Features">${shifts}<//>`}`;
}
