// A version's scores, each with the data that it was measured on.

import { count, fixed, join, percent, sentence } from "../format.js";
import { html } from "../view.js";
import { badge, isolated } from "./layout.js";

// The most trustworthy first.
export const MEASURES = [
  { key: "validation", title: "Validation data", about: "Separate rows, which never steered the fit." },
  { key: "cross_validation", title: "Cross-validation", about: "Each row was scored by a fit that had not seen it." },
  { key: "train", title: "Training rows", about: "The rows that the model was fitted to. Expect less on new ones." },
];
export const VERDICT_TONES = { accepted: "good", unclear: "warn", rejected: "bad" };
const EASY_TO_GUESS = 0.9;

export const isOneClass = ({ method }) => method === "one_class";
export const isBlend = ({ method }) => method === "blend";
export const usedFeatures = ({ features }) => features.filter(({ used }) => used);

/** Blends took made-up points along with the parameter `landmarks`. Before, their points were training rows. */
export const holdsRows = (version) => isBlend(version) && !("landmarks" in version.params);

/** `auto` may make a version of another method. */
export const methodOf = (version) =>
  version.search && !isBlend(version) ? `${version.method}, set by auto` : version.method;

export const verdictBadge = (verdict) => badge(verdict, VERDICT_TONES[verdict]);

export const measured = (version) =>
  MEASURES.filter(({ key }) => version.metrics[key]).map((measure) => ({
    ...measure,
    scores: version.metrics[measure.key],
    version,
  }));

const isThere = (value) => value !== null && value !== undefined;

/** The `figures` to lead with, as [share, name], the `note` without which they mislead, and lines of `details`. */
function summarise(version, scores) {
  const { accuracy, accuracy_interval: range, balanced_accuracy: balanced, specificity } = scores;
  const interval = range && `95% interval: ${range.map(percent).join(" to ")}`;
  const areas = ({ roc_auc: area, average_precision: precision }) =>
    isThere(area) && `ROC area ${fixed(area)} · average precision ${fixed(precision)}`;
  if (isOneClass(version)) {
    const rates = ["sensitivity", "specificity"].map((name) => [scores[name], name]);
    return {
      figures: rates.filter(([share]) => isThere(share)),
      note: scores.alpha && `At alpha ${scores.alpha}.`,
      details: [
        isThere(specificity) ? "Own rows accepted, and others rejected." : "No other class was there to reject.",
        join([`${percent(accuracy)} of all decisions right`, interval]),
        areas(scores),
      ],
    };
  }
  const loss = `log loss ${fixed(scores.log_loss)}`;
  const present = scores.per_class
    .filter(({ support }) => support > 0)
    .sort((one, other) => one.support - other.support);
  const [rarest, commonest] = [present[0], present.at(-1)];
  const guessing = scores.guessing ?? commonest.support / scores.rows;
  if (guessing < EASY_TO_GUESS || rarest === commonest) {
    const details = [interval, `${percent(balanced)} balanced · ${loss}`, areas(scores)];
    return { figures: [[accuracy, "accuracy"]], details };
  }
  const quoted = (one) => html`“${isolated(String(one.class))}”`;
  return {
    figures: [
      [balanced, "balanced accuracy"],
      [rarest.recall, html`recall of ${quoted(rarest)}`],
    ],
    note: html`Always naming ${quoted(commonest)} scores ${percent(guessing)}.`,
    // Half of the mean over the classes would be the commonest's, which is high whatever the model does.
    details: [
      join([`${percent(accuracy)} accuracy`, interval, loss]),
      areas(rarest) && html`For ${quoted(rarest)}: ${areas(rarest)}`,
    ],
  };
}

export function scoreCard({ title, about, scores, version }) {
  const { figures, note, details } = summarise(version, scores);
  return html`<section class="card score" aria-label=${title}>
    <h3>${title}</h3>
    <small>${join([count(scores.rows, "row"), scores.groups && count(scores.groups, "group")])}</small>
    ${figures.map(([share, name]) => html`<p><strong>${percent(share)}</strong> ${name}</p>`)}
    ${[note, ...details].filter(Boolean).map((line) => html`<p>${line}</p>`)}
    <small>${about} ${scores.obtained && sentence(scores.obtained).replace(/\.?$/, ".")}</small>
  </section>`;
}

/** Scores for a cell of a table. */
export function briefScores(version, scores, withDetails = false) {
  const { figures, note, details } = summarise(version, scores);
  const more = withDetails ? [note, ...details] : [note];
  return html`
    ${figures.map(([share, name]) => html`<div><b>${percent(share)}</b> ${name}</div>`)}
    ${more.filter(Boolean).map((line) => html`<small>${line}</small>`)}`;
}

/** The most trustworthy score, for a list. `nameData` tells apart the data of those that can't be compared. */
export function headline(version, nameData = null) {
  const [best] = measured(version);
  if (!best) return html`<span class="muted">${version.transfer ? "transferred, and " : ""}not scored</span>`;
  return html`
    ${briefScores(version, best.scores)}
    <small>${join([best.title.toLowerCase(), nameData?.(version, best.key)], ", ")}</small>`;
}

/** The columns for those of the shares, given by `titles`, that any of the items has. */
export const shareColumns = (titles, items, write = percent) =>
  Object.entries(titles)
    .filter(([key]) => items.some((item) => isThere(item[key])))
    .map(([key, title]) => ({ title, kind: "number", cell: (item) => (isThere(item[key]) ? write(item[key]) : "–") }));
