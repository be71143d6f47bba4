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

const interval = ({ accuracy_interval: range }) => range && `95% interval: ${range.map(percent).join(" to ")}`;
const join = (parts) => parts.filter(Boolean).join(" · ");
const areas = ({ roc_auc: roc, average_precision: precision }) =>
  roc !== null && `ROC area ${roc.toFixed(3)} · average precision ${precision.toFixed(3)}`;

function figures(scores, isAcceptance) {
  const large = (share, text) => share !== null && h("p", {}, h("strong", {}, percent(share)), ` ${text}`);
  if (isAcceptance)
    return [
      large(scores.sensitivity, "sensitivity: own rows accepted"),
      large(scores.specificity, "specificity: other rows rejected"),
      h("p", {}, `At alpha ${scores.alpha}.`, scores.specificity === null && " No other class was there to reject."),
      h("p", {}, join([`${percent(scores.accuracy)} of all decisions right`, interval(scores)])),
      h("p", {}, areas(scores)),
    ];
  return [
    large(scores.accuracy, "accuracy"),
    h("p", {}, interval(scores)),
    h("p", {}, `${percent(scores.balanced_accuracy)} balanced · log loss ${scores.log_loss.toFixed(3)}`),
    h("p", {}, areas(scores)),
  ];
}

export function scoreCard({ title, about, scores, isAcceptance }) {
  const obtained = scores.obtained && sentence(scores.obtained).replace(/\.?$/, ".");
  const size = join([count(scores.rows, "row"), scores.groups && count(scores.groups, "group")]);
  return h(
    "section.card.score",
    { "aria-label": title },
    h("h2", {}, title, h("span.muted", {}, size)),
    figures(scores, isAcceptance),
    h("small", {}, about, " ", obtained),
  );
}

/** One measure's scores, for a cell of a table. */
export function briefScores(version, key) {
  const scores = version.metrics[key];
  const small = (text) => text && h("small.muted", {}, text);
  const details = [
    interval(scores),
    `${percent(scores.balanced_accuracy)} balanced`,
    `log loss ${scores.log_loss.toFixed(3)}`,
    scores.roc_auc !== null && `ROC area ${scores.roc_auc.toFixed(3)}`,
  ];
  return [mainScores(version, scores), !isOneClass(version) && details.map(small)];
}

function mainScores(version, scores) {
  const line = (name) => scores[name] !== null && h("div", {}, h("b", {}, percent(scores[name])), ` ${name}`);
  return (isOneClass(version) ? ["sensitivity", "specificity"] : ["accuracy"]).map(line);
}

/** The most trustworthy score, for a list. `nameData` tells apart the data of those that can't be compared. */
export function headline(version, nameData = null) {
  const [best] = measured(version);
  if (!best) return "–";
  const source = [best.title.toLowerCase(), nameData?.(version, best.key)].filter(Boolean).join(", ");
  return [mainScores(version, best.scores), h("small.muted", {}, source)];
}
