// What a version is made of, and where the rows lie against it.

import { h } from "../../dom.js";
import { percent, whole } from "../../format.js";
import { card, meter, table } from "../../parts/layout.js";
import { later } from "../../parts/states.js";
import { distancesCard } from "../../plots/distances.js";
import { planeCard } from "../../plots/plane.js";

export function unitsTab({ version, classes, fetchPart, signal }) {
  return later(signal, async () => {
    const [sample, units] = await Promise.all([fetchPart("sample"), fetchPart("units")]);
    const plots =
      sample.items.length > 0
        ? [planeCard(sample, units, classes), sample.classes.length > 1 && distancesCard(version, sample, classes)]
        : h("p.notice", {}, "This version has no sample of its training rows to plot. An export leaves them out.");
    return [plots, supportCard(units.items, classes)];
  });
}

function shapeOf({ kind, basis }) {
  if (kind !== "flat") return kind;
  const dimension = basis[0]?.length ?? 0;
  return ["point", "line"][dimension] ?? `flat of dimension ${dimension}`;
}

function supportCard(units, classes) {
  const totals = new Map();
  for (const unit of units) totals.set(unit.class, (totals.get(unit.class) ?? 0) + unit.support);
  const share = (unit) => unit.support / (totals.get(unit.class) || 1);
  const columns = [
    { title: "Unit", cell: (unit) => String(unit.unit) },
    { title: "Class", cell: (unit) => classes.chip(unit.class) },
    { title: "Support", numeric: true, cell: (unit) => whole(unit.support) },
    {
      title: "Share of its class",
      cell: (unit) => h("span.row.tight", {}, meter(share(unit), classes.color(unit.class)), percent(share(unit))),
    },
    { title: "Shape", cell: shapeOf },
  ];
  const text =
    "A unit's support is the number of training rows of its class that lie nearer to it than to the class's other units.";
  return card({ title: "Units", text }, table("Units", columns, units, { tall: true }));
}
