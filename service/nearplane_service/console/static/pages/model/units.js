// What a version is made of, and where the rows lie against it.

import { count, join, percent, shorten, whole } from "../../format.js";
import { classColor, legend } from "../../parts/classes.js";
import { Choice } from "../../parts/controls.js";
import { Card, Table, answered, failure, notice, placeholder } from "../../parts/layout.js";
import { isBlend, isOneClass, measured } from "../../parts/scores.js";
import { mostConfused } from "../../plots/performance.js";
import { literal, plot } from "../../plots/plot.js";
import { html, pause, useAnswer, useState, useTask } from "../../view.js";

const FRAME_MILLISECONDS = 100;

/** Sampled rows in their classes' colours and symbols. `place(item)` gives [x, y]. */
function rowMarkers(items, place, classes, colors) {
  const story = ({ class: actual, predicted }) =>
    literal(actual) + (actual === predicted ? "" : `<br>classified as ${literal(predicted)}`);
  return {
    mode: "markers",
    x: items.map((item) => place(item)[0]),
    y: items.map((item) => place(item)[1]),
    marker: {
      color: items.map((item) => classes.color(item.class)),
      symbol: items.map((item) => classes.symbol(item.class)),
      size: items.length > 300 ? 7 : 9,
      opacity: 0.9,
      line: { color: colors.surface, width: 0.7 },
    },
    text: items.map(story),
    hovertemplate: "%{text}<br>%{x:.4~g}, %{y:.4~g}<extra></extra>",
  };
}

function regionsPlot(regions, { version, classes, sample }) {
  const { x, y, units } = regions;
  const band = (_, index) => [index, index + 1].map((edge) => [edge / classes.labels.length, classColor(index)]);
  const scale = {
    zmin: -0.5,
    zmax: classes.labels.length - 0.5,
    colorscale: classes.labels.flatMap(band),
    showscale: false,
  };
  const through = (points) => ({ x: points.map(([across]) => across), y: points.map(([, up]) => up) });
  const line = (unit) => ({
    ...through(unit.line),
    mode: "lines",
    line: { color: classes.color(unit.class), width: units.length > 20 ? 1.2 : 2.2 },
    hoverinfo: "skip",
  });
  const flats = units.filter(({ center }) => center);
  const stars = (colors) => ({
    ...through(flats.map(({ center }) => center)),
    mode: "markers",
    marker: {
      symbol: "star",
      size: 15,
      color: flats.map((unit) => classes.color(unit.class)),
      line: { color: colors.text, width: 1 },
    },
    text: flats.map((unit) => `Unit ${unit.unit}: ${literal(unit.class)}`),
    hoverinfo: "text",
  });
  const axis = (at, values) => ({
    title: literal(shorten(version.features[at].name, 40)),
    range: [values[0], values.at(-1)],
    showgrid: false,
  });
  const complete = sample.items.filter(({ row }) => !row.includes(null));
  const describe = (colors) => ({
    traces: [
      { type: "heatmap", x, y, z: regions.classes, ...scale, opacity: 0.2, hoverinfo: "skip" },
      ...units.map(line),
      rowMarkers(complete, ({ row }) => row, classes, colors),
      stars(colors),
    ],
    xaxis: axis(0, x),
    yaxis: axis(1, y),
    uirevision: "kept",
  });
  return plot("Rows, units and decision regions", 500, describe, { inputs: [regions] });
}

/** A model with two features, drawn whole. With epochs, it is the paper's figure 1. */
function RegionsCard(model) {
  const { snapshots } = model.sample;
  const last = snapshots.length - 1;
  const [[frame, setFrame], [isPlaying, setPlaying]] = [useState(last), useState(false)];
  const query = { epoch: frame === last ? null : snapshots[frame].epoch };
  const { value: regions, error, isStale } = useAnswer((signal) => model.fetchPart("regions", signal, query), [frame]);

  async function advance(signal) {
    if (!isPlaying || isStale) return;
    if (frame === last || error) return setPlaying(false);
    await pause(FRAME_MILLISECONDS);
    if (!signal.aborted) setFrame(frame + 1);
  }

  function moveTo(place, plays) {
    setFrame(place);
    setPlaying(plays);
  }

  useTask(advance, [isPlaying, isStale, frame]);
  const epoch = last > 0 && `Epoch ${whole(snapshots[frame].epoch)}`;
  const slider = html`<div class="row">
    <button class="small" onClick=${() => moveTo(frame === last ? 0 : frame, !isPlaying)}>
      ${isPlaying ? "Pause" : "Play"}
    </button>
    <input type="range" class="grow" min="0" max=${last} value=${frame} aria-label="Epoch" aria-valuetext=${epoch}
      onInput=${({ target }) => moveTo(target.valueAsNumber, false)} />
    <output>${epoch}</output>
  </div>`;
  const [unit] = regions?.units ?? [];
  const units =
    unit &&
    (unit.center ? "A star is a unit's centre, and its line the unit's main direction." : "Each line is a unit.");
  const shade = "The shade is the nearest class, also where a row would be rejected.";
  return html`<${Card} title="Decision regions" text=${join([units, shade], " ")}>
    ${legend(model.classes)}
    ${error ? failure(error) : regions ? regionsPlot(regions, model) : placeholder("Loading…")}
    ${epoch && slider}
  <//>`;
}

/** The two classes with the most mistakes, as places in `labels`. */
function hardestPair(version, labels) {
  const { classes, counts = [] } = measured(version)[0]?.scores.confusion ?? {};
  const pair = mostConfused(counts, 2).map((at) => labels.indexOf(classes[at]));
  return pair.length === 2 && !pair.includes(-1) ? pair : [0, 1];
}

/** Each row's distance to one class against its distance to another. */
function DistancesCard({ version, classes, sample }) {
  const [pair, setPair] = useState(() => hardestPair(version, sample.classes));
  const labels = pair.map((at) => sample.classes[at]);

  function describe(colors) {
    const place = ({ distances }) => pair.map((at) => distances[at]);
    const { true: rows = [], false: others = [] } = Object.groupBy(sample.items, (item) => labels.includes(item.class));
    const reaches = [0, 1].map((side) => 1.06 * (Math.max(0, ...rows.map((item) => place(item)[side])) || 1));
    const axis = (side) => ({
      title: `Distance to ${literal(shorten(labels[side], 30))}`,
      range: [-0.02 * reaches[side], reaches[side]],
    });
    const ends = [0, Math.max(...reaches)];
    const line = { color: colors.muted, width: 1, dash: "dash" };
    const even = { x: ends, y: ends, mode: "lines", line, hoverinfo: "skip" };
    const faint = { color: colors.muted, size: 5, opacity: 0.35 };
    const markers = (items) => rowMarkers(items, place, classes, colors);
    return { traces: [even, { ...markers(others), marker: faint }, markers(rows)], xaxis: axis(0), yaxis: axis(1) };
  }

  const options = sample.classes.map((label, at) => [at, String(label)]);
  const choice = (label, side) =>
    html`<${Choice} label=${label} options=${options} value=${pair[side]}
      onValue=${(at) => setPair(pair.with(side, at))} />`;
  const hasOthers = sample.classes.length > 2;
  const text =
    `From a sample of ${count(sample.items.length, "training row")}. ${hasOthers ? "Other classes are grey. " : ""}` +
    "On the dashed line a row is as near to one class as to the other; far from both axes it is like neither.";
  return html`<${Card} title="Class against class" text=${text}>
    ${hasOthers && html`<div class="fields">${choice("Across", 0)}${choice("Up", 1)}</div>`}
    ${legend(classes, [...new Set(labels)])}
    ${plot("Distance to one class against distance to another", 440, describe)}
  <//>`;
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
    { title: "Unit", cell: (unit) => unit.unit },
    { title: "Class", cell: (unit) => classes.chip(unit.class) },
    { title: "Support", kind: "number", cell: (unit) => whole(unit.support) },
    { title: "Share of its class", kind: "number", cell: (unit) => percent(share(unit)) },
    { title: "Shape", cell: shapeOf },
  ];
  const text =
    "A unit's support is how many training rows of its class lie nearer to it than to the class's other units." +
    (isBlend(version) ? " The shape is that of its flat. In other views, a class's units share one point." : "");
  return html`<${Card} title="Units" text=${text}>
    <${Table} label="Units" columns=${columns} items=${units} look="tall" />
  <//>`;
}

export function UnitsTab(model) {
  const { version, classes, fetchPart } = model;
  const sampled = useAnswer((signal) => fetchPart("sample", signal), []);
  const units = useAnswer((signal) => fetchPart("units", signal, { views: false }), []);

  function plots(sample) {
    const causes = "the version was imported or transferred, or your key may not see them";
    if (sample.items.length === 0) return notice(`There is no sample of its training rows to plot: ${causes}.`);
    const isPlanar = sample.items.some(({ row }) => row && !row.includes(null));
    return html`
      ${isPlanar && html`<${RegionsCard} ...${model} sample=${sample} />`}
      <${DistancesCard} ...${model} sample=${sample} />`;
  }

  // One class has no other to be drawn against.
  return html`
    ${!isOneClass(version) && answered(sampled, plots)}
    ${answered(units, ({ items }) => supportCard(version, items, classes))}`;
}
