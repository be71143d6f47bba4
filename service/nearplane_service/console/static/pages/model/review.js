// The training rows to look at again, and the features that count.

import { count, number, percent, whole } from "../../format.js";
import { Card, Table, answered, badge, isolated } from "../../parts/layout.js";
import { isOneClass } from "../../parts/scores.js";
import { byFeature } from "../../plots/plot.js";
import { html, useAnswer } from "../../view.js";

const FEWEST_LISTED = 10;
const MOST_LISTED = 1000;

function SuspectsCard({ version, classes, fetchPart }) {
  const { rows, labels = 0, outliers = 0 } = version.review ?? {};
  const limit = Math.min(Math.max(labels + outliers, FEWEST_LISTED), MOST_LISTED);
  const hasRivals = !isOneClass(version);

  function draw({ items }) {
    const has = (field) => items.some((item) => item[field] !== null);
    const columns = [
      has("line") ? { title: "Row in the file", cell: ({ line }) => line } : { title: "Row", cell: ({ row }) => row },
      has("id") && { title: "Id", cell: ({ id }) => isolated(id) },
      { title: "Suspect", cell: ({ suspect }) => (suspect ? badge(suspect, "warn") : "no") },
      { title: "Label", cell: ({ label }) => classes.chip(label) },
      hasRivals && { title: "Held out, taken for", cell: (item) => classes.chip(item.held_out_class) },
      hasRivals && { title: "Label's probability", kind: "number", cell: (item) => percent(item.label_probability) },
      { title: "p-value", kind: "number", cell: (item) => number(item.p_value, 2) },
    ];
    return html`<${Table} label="The most suspect rows" columns=${columns} items=${items} look="tall" step=${100} />`;
  }

  const doubts = hasRivals ? `${count(labels, "label")} in doubt, and ` : "";
  const cut =
    labels + outliers > MOST_LISTED
      ? ` The first ${whole(MOST_LISTED)} are listed, and the command line gives all.`
      : "";
  const text =
    version.review &&
    `${doubts}${count(outliers, "outlier")} in ${count(rows, "row")}, each judged by a fit that did not see it. ` +
      `Check a row against its source before you change it: dropping hard rows only flatters the score.${cut}`;
  const suspects = useAnswer((signal) => fetchPart("rows", signal, { limit }), []);
  return html`<${Card} title="Rows to check" text=${text}>${answered(suspects, draw)}<//>`;
}

function ImportanceCard({ version, fetchPart }) {
  function draw({ items }) {
    const [shares, places] = ["importance", "place"].map((field) => items.map((item) => item[field]));
    const axis = { title: "Share", tickformat: ".2~%" };
    return byFeature("Importance", version, shares, { axis, write: percent, places });
  }
  const text = isOneClass(version)
    ? "Each feature's share in the distances to the class."
    : "Each feature's share in telling held-out rows from their nearest rivals. Columns that move together split it.";
  const importance = useAnswer((signal) => fetchPart("importance", signal), []);
  return html`<${Card} title="Importance" text=${text}>${answered(importance, draw)}<//>`;
}

export const ReviewTab = (model) => html`<${SuspectsCard} ...${model} /><${ImportanceCard} ...${model} />`;
