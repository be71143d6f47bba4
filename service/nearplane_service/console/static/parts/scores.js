// A version's scores, each with the data that it was measured on.

import { h } from "../dom.js";
import { count, percent, sentence } from "../format.js";

// The most trustworthy first.
export const MEASURES = [
  { key: "validation", title: "Validation data", about: "Separate rows, which never steered the fit." },
  { key: "cross_validation", title: "Cross-validation", about: "Each row was scored by a fit that had not seen it." },
  { key: "train", title: "Training rows", about: "The rows that the model was fitted to. Expect less on new ones." },
];

export function measured(version) {
  return MEASURES.filter(({ key }) => version.metrics[key]).map((measure) => ({
    ...measure,
    scores: version.metrics[measure.key],
  }));
}

export function scoreCard({ title, about, scores }) {
  const obtained = scores.obtained && sentence(scores.obtained).replace(/\.?$/, ".");
  return h(
    "section.card.score",
    { "aria-label": title },
    h("h2", {}, title, h("span.muted", {}, count(scores.rows, "row"))),
    h("p", {}, h("strong", {}, percent(scores.accuracy)), " accuracy"),
    h("p", {}, `${percent(scores.balanced_accuracy)} balanced · log loss ${scores.log_loss.toFixed(3)}`),
    h("small", {}, about, " ", obtained),
  );
}

/** The most trustworthy accuracy, for a list. */
export function headline(version) {
  const [best] = measured(version);
  return best ? [h("b", {}, percent(best.scores.accuracy)), " ", h("span.muted", {}, best.title.toLowerCase())] : "–";
}
