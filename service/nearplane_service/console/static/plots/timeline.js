// What a prediction log shows over time. Times are UTC, as the service's days are.

import { count, number, percent, total } from "../format.js";
import { classColor } from "../parts/classes.js";
import { VERDICT_TONES } from "../parts/scores.js";
import { literal, plot } from "./plot.js";

export const [HOUR, DAY] = [3_600_000, 86_400_000];

export const iso = (time) => new Date(time).toISOString();

/** Every plot of a page has the same axis: from half a `step` before the `first`, to half a step after now. */
function overTime(label, { first, step }, yaxis, draw, showlegend = true) {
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
  return plot(label, 250, (colors) => ({ traces: draw(colors), xaxis, yaxis, barmode: "stack", showlegend }));
}

/** The points of a trace. `read(item)` gives [y, text]. */
function placed(items, { step }, read) {
  const when = ({ start }) => start.slice(0, step < DAY ? 16 : 10).replace("T", " ");
  return {
    x: items.map(({ start }) => iso(Date.parse(start))),
    y: items.map((item) => read(item)[0]),
    hovertext: items.map((item) => `${when(item)}<br>${read(item)[1]}`),
    hoverinfo: "text",
  };
}

/** A bar for each step, of the rows that `read(item)` counts: their number, or else their share of the step's. */
function bars(traffic, span, name, color, read, isShare = true) {
  function measure({ items }) {
    const [rows, all] = [total(items, read), total(items, (item) => item.rows)];
    return [isShare ? rows / all : rows, `${name}: ${count(rows, "row")}, ${percent(rows / all)}`];
  }
  const steps = [...Map.groupBy(traffic, ({ start }) => start)].map(([start, items]) => ({ start, items }));
  return { type: "bar", name, width: 0.8 * span.step, marker: { color }, ...placed(steps, span, measure) };
}

const byVersion = (items) => [...Map.groupBy(items, ({ version }) => version)];
const shareAxis = () => ({ title: "Share of the answers", tickformat: ".0%", range: [0, 1] });

export function volumePlot(traffic, span) {
  const trace = ([version, items]) =>
    bars(items, span, `Version ${version}`, classColor(version - 1), (item) => item.rows, false);
  const yaxis = { title: "Logged rows", tickformat: ",~r" };
  return overTime("Rows over time", span, yaxis, () => byVersion(traffic).map(trace));
}

export function verdictPlot(traffic, span) {
  const trace = (verdict, color) => bars(traffic, span, verdict, color, (item) => item.verdicts[verdict]);
  const traces = (colors) => Object.entries(VERDICT_TONES).map(([verdict, tone]) => trace(verdict, colors[tone]));
  return overTime("Verdicts over time", span, shareAxis(), traces);
}

/** The classes that `labels` lacks are one grey bar. */
export function classPlot(traffic, span, classes, labels) {
  const rowsOf = (label) => (item) =>
    total(item.classes, (one) => ((labels.includes(one.class) ? one.class : null) === label ? one.rows : 0));
  const trace = (label) => bars(traffic, span, literal(label ?? "Other classes"), classes.color(label), rowsOf(label));
  const traces = () => [...labels, null].map(trace).filter(({ y }) => y.some(Boolean));
  return overTime("Classes over time", span, shareAxis(), traces, false);
}

/** `tests` are drift answers with their `start` and their `finding`. */
export function driftPlot(tests, span) {
  const read = ({ version, p_value: p, rows, features }) => [
    Math.max(0, ...features.map(({ shift }) => Math.abs(shift))),
    `Version ${version}, ${count(rows, "row")}: p = ${number(p, 2)}<br>` +
      `Most shifted: ${literal(features[0]?.feature ?? "–")}`,
  ];
  function trace(name, color, symbol) {
    const some = tests.filter(({ finding }) => finding === name);
    const marker = { color, symbol, size: 10 };
    return { ...placed(some, span, read), name, mode: "markers", marker, cliponaxis: false };
  }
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
    ...placed(items, span, (item) => [item.accuracy, text(item)]),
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
