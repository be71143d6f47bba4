// How well a version does, and how it came about.

import { h } from "../../dom.js";
import { count, percent, setting, words } from "../../format.js";
import { HOLDS_ROWS, isBlend, methodOf } from "../../parts/blend.js";
import { badge, card, facts, folded, table } from "../../parts/layout.js";
import { isOneClass, measured, scoreCard } from "../../parts/scores.js";
import { later, warnings } from "../../parts/states.js";
import { acceptanceCard } from "../../plots/acceptance.js";
import { learningCurves } from "../../plots/curves.js";
import { performanceCards } from "../../plots/performance.js";
import { notesCard, originCard } from "./origin.js";

export function overviewTab({ version, classes, fetchPart, signal }) {
  const measures = measured(version);
  const text = isBlend(version)
    ? "Accuracy and loss of the flats alone, without the other views, as training went on."
    : "Accuracy and loss as training went on.";
  return [
    warnings(version.warnings),
    version.job === null && h("p.notice", {}, "This version was imported. Its scores are those that its file states."),
    h("div.scores", {}, measures.map(scoreCard)),
    isOneClass(version)
      ? version.metrics.cross_validation?.levels && acceptanceCard(version.metrics.cross_validation)
      : [
          measures.length > 0 && performanceCards(measures, classes),
          card(
            { title: "Learning curves", text },
            later(signal, async () => curves((await fetchPart("history")).items)),
          ),
        ],
    isBlend(version) && viewsCard(version),
    h("div.halves", {}, parametersCard(version), originCard(version)),
    notesCard(version),
    version.search && searchCard(version.search, isBlend(version)),
  ];
}

function curves(points) {
  if (points.length > 1) return learningCurves(points).element;
  return h("p.placeholder", {}, "This version was fitted in one step, so it has no curve.");
}

function viewsCard({ params, search }) {
  const chosen = search?.candidates?.filter((candidate) => candidate.chosen) ?? [];
  const alone = (name) => (name === "flats" ? chosen[0] : chosen.find((candidate) => candidate.name === name));
  const columns = [
    { title: "View", cell: ([name]) => name },
    { title: "Weight", numeric: true, cell: ([, weight]) => setting(weight) },
    chosen.length > 0 && {
      title: "Accuracy alone, in the search",
      numeric: true,
      cell: ([name]) => score("accuracy", alone(name)?.accuracy),
    },
  ];
  const text =
    "A unit's squared distance is the weighted sum of those in the views. Each view has its own scale, " +
    `so a weight is not its share. ${HOLDS_ROWS}`;
  return card({ title: "Views", text }, table("Views", columns, Object.entries({ flats: 1, ...params.view_weights })));
}

function parametersCard(version) {
  const pairs = Object.entries(version.params).map(([name, value]) => [words(name), setting(value)]);
  return card({ title: "Method" }, facts([["Method", methodOf(version)], ...pairs, ["Seed", String(version.seed)]]));
}

const score = (name, value) =>
  typeof value === "number" && name.includes("accuracy") ? percent(value) : setting(value);

/** The report's fields are shown as they come, so that a search may report more. */
function searchCard({ candidates = [], ...about }, blended) {
  const namesIn = (objects) => [...new Set(objects.flatMap((object) => Object.keys(object ?? {})))];
  const scores = namesIn(candidates).filter((name) => !["name", "params", "chosen"].includes(name));
  const columns = [
    { title: "Candidate", cell: ({ name, chosen }, at) => [`${name ?? at + 1} `, chosen && badge("chosen", "accent")] },
    ...scores.map((name) => ({ title: words(name), numeric: true, cell: (candidate) => score(name, candidate[name]) })),
    ...namesIn(candidates.map(({ params }) => params)).map((name) => ({
      title: words(name),
      numeric: true,
      cell: ({ params }) => setting(params?.[name]),
    })),
  ];
  const mark = ({ chosen }) => (chosen ? "marked" : null);
  const tried = table("Candidates", columns, candidates, { tall: true, mark });
  const text = blended
    ? "The flats and the views that were tried, each alone. These scores made the choice, so they flatter the chosen."
    : "What auto tried. These scores made the choice, so they flatter the winner.";
  return card(
    { title: "Search", text },
    facts(Object.entries(about).map(([name, value]) => [words(name), setting(value)])),
    candidates.length > 0 && folded(count(candidates.length, "candidate"), tried),
  );
}
