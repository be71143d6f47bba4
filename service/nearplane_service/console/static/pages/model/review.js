// The tab “Review”: the training rows to look at again, and the features that count.

import { h } from "../../dom.js";
import { count, number, percent, whole } from "../../format.js";
import { badge, card, table } from "../../parts/layout.js";
import { later } from "../../parts/states.js";
import { barPlot } from "../../plots/bars.js";
import { plot } from "../../plots/plot.js";

const FEWEST_LISTED = 10;
const MOST_LISTED = 1000;
const MOST_BARS = 20;

/** A version without the record says so, calmly. */
function recorded(title, signal, make) {
  return later(signal, () =>
    make(title).catch((error) => {
      if (error.code !== "not_recorded") throw error;
      return card({ title, text: "This was not recorded for this version." });
    }),
  );
}

async function suspects(title, { version, classes, fetchPart }) {
  const { rows, labels = 0, outliers = 0 } = version.review ?? {};
  const found = labels + outliers;
  const { items } = await fetchPart("rows", { limit: Math.min(Math.max(found, FEWEST_LISTED), MOST_LISTED) });
  const has = (field) => items.some((item) => item[field] !== null);
  const hasRivals = has("label_probability");
  const columns = [
    has("line")
      ? { title: "Row in the file", cell: ({ line }) => String(line) }
      : { title: "Row", cell: ({ row }) => String(row) },
    has("id") && { title: "Id", cell: ({ id }) => h("bdi", {}, id ?? "") },
    { title: "Suspect", cell: ({ suspect }) => (suspect ? badge(suspect, "warn") : "no") },
    { title: "Label", cell: ({ label }) => classes.chip(label) },
    hasRivals && { title: "Held out, taken for", cell: (item) => classes.chip(item.held_out_class) },
    hasRivals && { title: "Label's probability", numeric: true, cell: (item) => percent(item.label_probability) },
    { title: "p-value", numeric: true, cell: (item) => number(item.p_value, 2) },
  ];
  const doubts = hasRivals ? `${count(labels, "label")} in doubt, and ` : "";
  const cut = found > MOST_LISTED ? ` The first ${whole(MOST_LISTED)} are listed, and the command line gives all.` : "";
  const text =
    `${doubts}${count(outliers, "outlier")} in ${count(rows, "row")}, each judged by a fit that did not see it. ` +
    `Check a row against its source before you change it: dropping hard rows only flatters the score.${cut}`;
  return card({ title, text }, table("The most suspect rows", columns, items, { tall: true, step: 100 }));
}

function alongAxis(items) {
  const sorted = items.toSorted((first, second) => first.place - second.place);
  return plot("Importance along the axis", 280, (colors) => ({
    traces: [
      {
        x: sorted.map(({ place }) => place),
        y: sorted.map(({ importance }) => importance),
        mode: "lines",
        fill: "tozeroy",
        line: { color: colors.accent, width: 1.5 },
        hoverinfo: "x+y",
      },
    ],
    layout: { yaxis: { tickformat: ".2~%", rangemode: "tozero" } },
  }));
}

function largest(items) {
  const bars = items
    .toSorted((first, second) => second.importance - first.importance)
    .slice(0, MOST_BARS)
    .map(({ feature, importance }) => ({ name: feature, value: importance, text: percent(importance) }));
  return barPlot("Importance by feature", bars, { tickformat: ".0%" });
}

async function importance(title, { version, fetchPart }) {
  const { items } = await fetchPart("importance");
  const placed = items.filter(({ place }) => place !== null);
  const isSpectrum = placed.length > MOST_BARS;
  const named = isSpectrum ? items.filter((item) => item.place === null && item.importance > 0) : items;
  const meaning =
    version.method === "one_class"
      ? "Each feature's share in the distances to the class."
      : "Each feature's share in telling held-out rows from their nearest rivals. Columns that move together split it.";
  const text = named.length > MOST_BARS ? `${meaning} The largest ${MOST_BARS} are shown.` : meaning;
  return card({ title, text }, isSpectrum && alongAxis(placed), named.length > 0 && largest(named));
}

export function reviewTab(context) {
  return [
    recorded("Rows to check", context.signal, (title) => suspects(title, context)),
    recorded("Importance", context.signal, (title) => importance(title, context)),
  ];
}
