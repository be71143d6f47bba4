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
    isAcceptance: isOneClass(version),
  }));
}

export const isOneClass = ({ method }) => method === "one_class";

/** Either share is null where there were no such rows. */
export function describeAcceptance({ sensitivity, specificity }) {
  const own = sensitivity !== null && `${percent(sensitivity)} of its own rows accepted`;
  return [own, specificity !== null && `${percent(specificity)} of others rejected`].filter(Boolean).join(", ");
}

function figures(scores, isAcceptance) {
  const large = (share, text) => share !== null && h("p", {}, h("strong", {}, percent(share)), ` ${text}`);
  if (isAcceptance)
    return [
      large(scores.sensitivity, "sensitivity: own rows accepted"),
      large(scores.specificity, "specificity: other rows rejected"),
      h("p", {}, `At alpha ${scores.alpha}.`, scores.specificity === null && " No other class was there to reject."),
    ];
  return [
    large(scores.accuracy, "accuracy"),
    h("p", {}, `${percent(scores.balanced_accuracy)} balanced · log loss ${scores.log_loss.toFixed(3)}`),
  ];
}

export function scoreCard({ title, about, scores, isAcceptance }) {
  const obtained = scores.obtained && sentence(scores.obtained).replace(/\.?$/, ".");
  return h(
    "section.card.score",
    { "aria-label": title },
    h("h2", {}, title, h("span.muted", {}, count(scores.rows, "row"))),
    figures(scores, isAcceptance),
    h("small", {}, about, " ", obtained),
  );
}

/** The most trustworthy score, for a list. */
export function headline(version) {
  const [best] = measured(version);
  if (!best) return "–";
  const { scores, title, isAcceptance } = best;
  const line = (name) => scores[name] !== null && h("div", {}, h("b", {}, percent(scores[name])), ` ${name}`);
  const names = isAcceptance ? ["sensitivity", "specificity"] : ["accuracy"];
  return [names.map(line), h("small.muted", {}, title.toLowerCase())];
}
