// Versions side by side. Scores share a line only if they were measured on the same data.

import { h } from "../../../dom.js";
import { count, setting, whole, words } from "../../../format.js";
import { methodOf } from "../../../parts/blend.js";
import { badge, table } from "../../../parts/layout.js";
import { MEASURES, briefScores, isOneClass } from "../../../parts/scores.js";

/** Equal for scores that can be compared. Validation data that was not recorded is like no other. */
function basis(version, key) {
  const hash = key === "validation" ? version.provenance?.validation?.hash : version.data_hash;
  const { rows } = version.metrics[key];
  // A quick search scores only a part of the rows, which its seed picks.
  const draw = key === "cross_validation" && rows < version.rows && version.seed;
  return JSON.stringify([hash || version.version, rows, draw, isOneClass(version) && version.classes]);
}

/** Gives the name of the data behind a version's score, such as "data B", or null where all have the same. */
export function dataNames(versions) {
  const bases = versions.flatMap((one) => MEASURES.flatMap(({ key }) => (one.metrics[key] ? basis(one, key) : [])));
  const distinct = [...new Set(bases)];
  const isShared = (key) => new Set(versions.filter((one) => one.metrics[key]).map((one) => basis(one, key))).size < 2;
  if (MEASURES.every(({ key }) => isShared(key))) return () => null;
  const letter = (at) => (at < 26 ? "" : letter(Math.floor(at / 26) - 1)) + String.fromCharCode(65 + (at % 26));
  return (version, key) => `data ${letter(distinct.indexOf(basis(version, key)))}`;
}

function scoreLines(versions, nameData) {
  return MEASURES.flatMap(({ key, title }) => {
    const measured = versions.filter((version) => version.metrics[key]);
    return [...Map.groupBy(measured, (version) => basis(version, key)).values()].map((alike) => {
      const { rows, groups } = alike[0].metrics[key];
      const about = [nameData(alike[0], key), count(rows, "row"), groups && count(groups, "group")];
      return {
        title: [title, h("small.muted", {}, about.filter(Boolean).join(", "))],
        write: (version) => (alike.includes(version) ? briefScores(version, key) : "–"),
      };
    });
  });
}

const recorded = (write) => (version) => (version.provenance ? (write(version.provenance) ?? "–") : "not recorded");

function propertyLines(versions) {
  const isSet = (name) => versions.some(({ params }) => setting(params[name]) !== "–");
  const parameters = [...new Set(versions.flatMap(({ params }) => Object.keys(params)))].filter(isSet);
  return [
    ["File", recorded(({ file }) => file)],
    ["Label", ({ label }) => label ?? "–"],
    ["Group", recorded(({ group, groups }) => group ?? (groups && "sent beside the rows"))],
    ["Weight", recorded(({ weight, weighted }) => weight ?? (weighted ? "sent beside the rows" : null))],
    ["Data's hash", (version) => version.data_hash.slice(0, 8)],
    ["Rows", (version) => whole(version.rows)],
    ["Features", (version) => whole(version.features.length)],
    ["Classes", (version) => whole(version.classes.length)],
    ["Units", (version) => whole(version.unit_classes.length)],
    ["Method", methodOf],
    ...parameters.map((name) => [words(name), ({ params }) => setting(params[name])]),
    ["Seed", (version) => String(version.seed)],
  ].map(([title, write]) => ({ title, write, differs: new Set(versions.map(write)).size > 1 }));
}

export function sideBySide(versions, served, nameData) {
  if (versions.length === 0) return h("p.placeholder", {}, "Tick the versions to compare.");
  const column = (version) => ({
    title: [version.version === served && badge("served", "good"), ` Version ${version.version}`],
    numeric: true,
    cell: ({ write }) => write(version),
  });
  const columns = [{ title: h("span.unseen", {}, "Property"), cell: ({ title }) => title }, ...versions.map(column)];
  const scores = scoreLines(versions, nameData);
  const kinds = MEASURES.filter(({ key }) => versions.some((version) => version.metrics[key]));
  const caution =
    "These versions were scored on different rows, columns or groups, or on data that was not recorded. " +
    "Scores on different lines are not comparable: test the versions on the same rows, below.";
  const mark = ({ differs }) => (differs ? "marked" : null);
  return [
    scores.length > kinds.length && h("p.notice.warn", {}, caution),
    table("Versions side by side", columns, [...scores, ...propertyLines(versions)], { mark }),
  ];
}
