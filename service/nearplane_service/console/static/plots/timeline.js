// What a prediction log shows over time. Times are UTC, as the service's days are.

import { count, number, percent } from "../format.js";
import { classColor } from "../parts/classes.js";
import { VERDICT_TONES } from "../parts/scores.js";
import { LEGEND, literal, plot } from "./plot.js";

export const [HOUR, DAY] = [3_600_000, 86_400_000];

export const iso = (time) => new Date(time).toISOString();
export const total = (items, read) => items.reduce((sum, item) => sum + read(item), 0);

/** Every plot of a page has the same axis: from half a `step` before the `first`, to half a step after now. */
function overTime(label, { first, step }, yaxis, draw, layout = LEGEND) {
  const [from, to] = [first, Date.now()].map((time) => Math.floor(time / step) * step);
  // A slanted date would seem to belong to the next bar.
  const days = { tickformat: "%e<br>%b", tickangle: 0, dtick: Math.ceil((to - from + step) / step / 7) * step };
  const xaxis = {
    type: "date",
    range: [iso(from - step / 2), iso(to + step / 2)],
    showgrid: false,
    showline: true,
    ...(step === DAY && days),
  };
  return plot(label, 250, (colors) => ({ traces: draw(colors), xaxis, yaxis, barmode: "stack", ...layout }));
}

const placed = (items, span, read, text) => ({
  x: items.map(({ start }) => iso(Date.parse(start))),
  y: items.map(read),
  hovertext: items.map(
    (item) => `${item.start.slice(0, span.step < DAY ? 16 : 10).replace("T", " ")}<br>${text(item)}`,
  ),
  hoverinfo: "text",
});
const bars = (span, name, color) => ({ type: "bar", name, width: 0.8 * span.step, marker: { color } });
const byVersion = (items) => [...Map.groupBy(items, ({ version }) => version)];

export function volumePlot(traffic, span) {
  const trace = ([version, items]) => ({
    ...bars(span, `Version ${version}`, classColor(version - 1)),
    ...placed(
      items,
      span,
      ({ rows }) => rows,
      ({ rows }) => `Version ${version}: ${count(rows, "row")}`,
    ),
  });
  return overTime("Rows over time", span, { title: "Logged rows", tickformat: ",~r" }, () =>
    byVersion(traffic).map(trace),
  );
}

/** A bar of each step's share of the rows that `read(item)` counts. */
function shares(traffic, span, name, color, read) {
  const steps = [...Map.groupBy(traffic, ({ start }) => start)].map(([start, items]) => ({
    start,
    share: total(items, read) / total(items, ({ rows }) => rows),
  }));
  return {
    ...bars(span, name, color),
    ...placed(
      steps,
      span,
      ({ share }) => share,
      ({ share }) => `${name}: ${percent(share)}`,
    ),
  };
}

const shareAxis = () => ({ title: "Share of the answers", tickformat: ".0%", range: [0, 1] });

export function verdictPlot(traffic, span) {
  const trace =
    (colors) =>
    ([verdict, tone]) =>
      shares(traffic, span, verdict, colors[tone], (item) => item.verdicts[verdict]);
  return overTime("Verdicts over time", span, shareAxis(), (colors) =>
    Object.entries(VERDICT_TONES).map(trace(colors)),
  );
}

/** The classes that `labels` lacks are one grey bar. */
export function classPlot(traffic, span, classes, labels) {
  const rowsOf = (label) => (item) =>
    total(item.classes, (one) => ((labels.includes(one.class) ? one.class : null) === label ? one.rows : 0));
  const trace = (label) =>
    shares(traffic, span, literal(label ?? "Other classes"), classes.color(label), rowsOf(label));
  return overTime(
    "Classes over time",
    span,
    shareAxis(),
    () => [...labels, null].map(trace).filter(({ y }) => y.some(Boolean)),
    {},
  );
}

/** `tests` are drift answers with their `start` and their `finding`. */
export function driftPlot(tests, span) {
  const size = ({ features }) => Math.max(0, ...features.map(({ shift }) => Math.abs(shift)));
  const text = ({ version, p_value: p, rows, features }) =>
    `Version ${version}, ${count(rows, "row")}: p = ${number(p, 2)}<br>` +
    `Most shifted: ${literal(features[0]?.feature ?? "–")}`;
  const trace = (name, color, symbol) => ({
    ...placed(
      tests.filter(({ finding }) => finding === name),
      span,
      size,
      text,
    ),
    name,
    mode: "markers",
    marker: { color, symbol, size: 10 },
    cliponaxis: false,
  });
  return overTime("Drift over time", span, { title: "Largest shift, in deviations", rangemode: "tozero" }, (colors) => [
    trace("No drift found", colors.muted, "circle"),
    trace("Drifted", colors.bad, "diamond"),
    trace("Too few rows to tell", colors.muted, "circle-open"),
  ]);
}

export function accuracyPlot(days, first) {
  const span = { first, step: DAY };
  const parts = days.flatMap(({ day, versions }) => versions.map((part) => ({ ...part, start: day })));
  const text = ({ version, accuracy, rows }) => `Version ${version}: ${percent(accuracy)} of ${count(rows, "label")}`;
  const trace = ([version, items]) => ({
    ...placed(items, span, ({ accuracy }) => accuracy, text),
    name: `Version ${version}`,
    mode: "lines+markers",
    line: { color: classColor(version - 1), width: 2 },
    error_y: {
      array: items.map(({ accuracy, accuracy_interval: [, high] }) => high - accuracy),
      arrayminus: items.map(({ accuracy, accuracy_interval: [low] }) => accuracy - low),
      thickness: 1,
    },
  });
  const yaxis = { title: "Accuracy, with its 95% interval", tickformat: ".0%", range: [0, 1.03] };
  return overTime("Live accuracy by day", span, yaxis, () => byVersion(parts).map(trace));
}
