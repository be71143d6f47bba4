// Versions side by side.

import { h } from "../../dom.js";
import { percent, setting, whole, words } from "../../format.js";
import { methodOf } from "../../parts/blend.js";
import { badge, table } from "../../parts/layout.js";
import { MEASURES, isOneClass } from "../../parts/scores.js";

// Each with whether it is for one-class models or for the others.
const SCORES = [
  ["accuracy", false, "accuracy", percent],
  ["balanced", false, "balanced_accuracy", percent],
  ["log loss", false, "log_loss", (loss) => loss.toFixed(3)],
  ["sensitivity", true, "sensitivity", percent],
  ["specificity", true, "specificity", percent],
];

/** A line is [title, a function from a version to text]. */
function lines(versions) {
  const scores = MEASURES.flatMap(({ key, title }) =>
    SCORES.map(([name, ofOneClass, field, write]) => [
      `${title}: ${name}`,
      (version) => {
        const value = isOneClass(version) === ofOneClass ? (version.metrics[key]?.[field] ?? null) : null;
        return value === null ? "–" : write(value);
      },
    ]),
  ).filter(([, write]) => versions.some((version) => write(version) !== "–"));
  const isSet = (name) => versions.some(({ params }) => setting(params[name]) !== "–");
  const parameters = [...new Set(versions.flatMap(({ params }) => Object.keys(params)))].filter(isSet);
  return [
    ...scores,
    ["Data's hash", (version) => version.data_hash.slice(0, 8)],
    ["Rows", (version) => whole(version.rows)],
    ["Features", (version) => whole(version.features.length)],
    ["Classes", (version) => whole(version.classes.length)],
    ["Units", (version) => whole(version.unit_classes.length)],
    ["Method", methodOf],
    ...parameters.map((name) => [words(name), ({ params }) => setting(params[name])]),
    ["Seed", (version) => String(version.seed)],
  ];
}

export function comparison(versions, model) {
  if (versions.length === 0) return h("p.placeholder", {}, "Tick the versions to compare.");
  const column = (version) => ({
    title: [version.version === model.serving_version && badge("served", "good"), ` Version ${version.version}`],
    numeric: true,
    cell: ([, write]) => write(version),
  });
  const columns = [{ title: h("span.unseen", {}, "Property"), cell: ([title]) => title }, ...versions.map(column)];
  const mark = ([, write]) => (new Set(versions.map(write)).size > 1 ? "marked" : null);
  return table("Versions side by side", columns, lines(versions), { mark });
}
