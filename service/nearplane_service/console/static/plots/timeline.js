// What a prediction log shows over time. Times are UTC, as the service's days are.

import { count, number, percent } from "../format.js";
import { classColor } from "../parts/classes.js";
import { literal, plot } from "./plot.js";

const HEIGHT = 250;
const ALARM = "#d9534f";

/** `span` is {from, to, step}, in milliseconds. Every plot of a page has the same axis. */
function overTime(label, { from, to, step }, yaxis, describe) {
  const range = [from, to].map((time) => new Date(time).toISOString());
  const isDaily = step >= 86_400_000;
  const xaxis = {
    type: "date",
    range,
    showgrid: false,
    showline: true,
    // A slanted date would seem to belong to the next bar.
    ...(isDaily && { tickformat: "%e<br>%b", tickangle: 0, dtick: Math.ceil((to - from) / step / 7) * step }),
  };
  return plot(label, HEIGHT, (colors) => {
    const { traces, ...layout } = describe(colors);
    const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" };
    return { traces, layout: { xaxis, yaxis, barmode: "stack", legend, ...layout } };
  });
}

const placed = (items, span, text) => ({
  x: items.map(({ start }) => new Date(Date.parse(start)).toISOString()),
  hovertext: items.map(
    (item) => `${item.start.slice(0, span.step < 86_400_000 ? 16 : 10).replace("T", " ")}<br>${text(item)}`,
  ),
  hoverinfo: "text",
});
const bars = (span, color) => ({ type: "bar", width: 0.8 * span.step, marker: { color } });
const byVersion = (items) => [...Map.groupBy(items, ({ version }) => version)];
const versionColor = (version) => classColor(version - 1);

export function volumePlot(traffic, span) {
  const text = ({ version, rows, novel }) =>
    `Version ${version}: ${count(rows, "row")}, ${percent(novel / rows)} novel`;
  const trace = ([version, items]) => ({
    ...bars(span, versionColor(version)),
    ...placed(items, span, text),
    name: `Version ${version}`,
    y: items.map(({ rows }) => rows),
  });
  const yaxis = { title: "Logged rows", tickformat: ",~r" };
  return overTime("Rows over time", span, yaxis, () => ({ traces: byVersion(traffic).map(trace), showlegend: true }));
}

/** The classes that `classes` lacks are one grey bar. */
export function classPlot(traffic, span, classes) {
  const steps = [...Map.groupBy(traffic, ({ start }) => start)].map(([start, items]) => {
    const rows = new Map();
    for (const one of items.flatMap((item) => item.classes)) {
      const key = classes.labels.includes(one.class) ? one.class : null;
      rows.set(key, (rows.get(key) ?? 0) + one.rows);
    }
    const total = items.reduce((sum, item) => sum + item.rows, 0);
    return { start, share: (label) => (rows.get(label) ?? 0) / total };
  });
  const trace = (label) => ({
    ...bars(span, classes.color(label)),
    ...placed(steps, span, ({ share }) => `${literal(label ?? "Other classes")}: ${percent(share(label))}`),
    y: steps.map(({ share }) => share(label)),
  });
  const traces = [...classes.labels, null].map(trace).filter(({ y }) => y.some(Boolean));
  const yaxis = { title: "Share of the answers", tickformat: ".0%", range: [0, 1] };
  return overTime("Classes over time", span, yaxis, () => ({ traces }));
}

/** `tests` are drift answers with a `start`. They may grow: call `redraw` then. */
export function driftPlot(tests, span) {
  const size = ({ features }) => Math.max(0, ...features.map(({ shift }) => Math.abs(shift)));
  const text = ({ version, p_value: p, rows, features }) =>
    `Version ${version}, ${count(rows, "row")}: p = ${number(p, 2)}<br>Most shifted: ${literal(features[0]?.feature ?? "–")}`;
  const trace = (name, items, color, symbol) => ({
    ...placed(items, span, text),
    name,
    y: items.map(size),
    mode: "markers",
    marker: { color, symbol, size: 10 },
    cliponaxis: false,
  });
  const found = (drifted) => tests.filter((test) => test.drifted === drifted);
  return overTime(
    "Drift over time",
    span,
    { title: "Largest shift, in deviations", rangemode: "tozero" },
    (colors) => ({
      traces: [
        trace("No drift found", found(false), colors.muted, "circle"),
        trace("Drifted", found(true), ALARM, "diamond"),
      ],
      showlegend: true,
    }),
  );
}

export function accuracyPlot(days, span) {
  const parts = days.flatMap(({ day, versions }) => versions.map((part) => ({ ...part, start: day })));
  const text = ({ version, accuracy, rows }) => `Version ${version}: ${percent(accuracy)} of ${count(rows, "label")}`;
  const trace = ([version, items]) => ({
    ...placed(items, span, text),
    name: `Version ${version}`,
    y: items.map(({ accuracy }) => accuracy),
    mode: "lines+markers",
    line: { color: versionColor(version), width: 2 },
    error_y: {
      array: items.map(({ accuracy, accuracy_interval: [, high] }) => high - accuracy),
      arrayminus: items.map(({ accuracy, accuracy_interval: [low] }) => accuracy - low),
      thickness: 1,
    },
  });
  const yaxis = { title: "Accuracy, with its 95% interval", tickformat: ".0%", range: [0, 1.03] };
  return overTime("Live accuracy by day", span, yaxis, () => ({
    traces: byVersion(parts).map(trace),
    showlegend: true,
  }));
}
