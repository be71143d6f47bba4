// What a version is made of, and where the rows lie against it.

import { h } from "../../dom.js";
import { percent, whole } from "../../format.js";
import { isBlend } from "../../parts/blend.js";
import { card, meter, table } from "../../parts/layout.js";
import { isOneClass } from "../../parts/scores.js";
import { later } from "../../parts/states.js";
import { distancesCard } from "../../plots/distances.js";
import { planeCard } from "../../plots/plane.js";

export function unitsTab({ version, classes, fetchPart, signal }) {
  return later(signal, async () => {
    const sample = await fetchPart("sample");
    // A blend's views can be hundreds of megabytes, and only the plane of two features needs them.
    // The plane's arithmetic knows no chain, and one class has no regions to tell apart.
    const isDrawable = !version.params.preprocess?.length && !isOneClass(version);
    const isPlanar = isDrawable && sample.items.some(({ row }) => row);
    const units = await fetchPart("units", { views: isPlanar });
    const plane = isPlanar && later(signal, (drawing) => planeCard(sample, units, classes, drawing));
    const plots =
      sample.items.length > 0
        ? [plane, sample.classes.length > 1 && distancesCard(version, sample, classes)]
        : h("p.notice", {}, "This version has no sample of its training rows to plot. An export has none.");
    return [plots, supportCard(version, units.items, classes)];
  });
}

function shapeOf({ kind, basis }) {
  if (kind !== "flat") return kind;
  const dimension = basis[0]?.length ?? 0;
  return ["point", "line"][dimension] ?? `flat of dimension ${dimension}`;
}

function supportCard(version, units, classes) {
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
    "A unit's support is the number of training rows of its class that lie nearer to it than to the class's other units." +
    (isBlend(version) ? " The shape is that of its flat. In other views, a class's units share one point." : "");
  return card({ title: "Units", text }, table("Units", columns, units, { tall: true }));
}
