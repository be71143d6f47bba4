// A Plotly figure that follows its size and the theme, and the plain plots that several pages draw.

import { Problem, Table, failure, isolated, placeholder, unseen } from "../parts/layout.js";
import { html, useAnswer, useCount, useLayoutEffect, useRef, useState } from "../view.js";

/** Plotly reads tags and entities in every label. A user's text goes through this, and never into a template. */
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// The buttons are named one by one, so that none that sends a figure elsewhere can appear.
const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};
const COLORS = ["surface", "text", "muted", "line", "grid", "accent", "good", "warn", "bad"];
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** It is large, so it is fetched by the first page that draws. */
async function loadPlotly() {
  await import(new URL("../plotly/plotly.min.js", import.meta.url)).catch(() => {
    throw new Problem("The plotting library could not be loaded. Check that the service is running, and reload.");
  });
  return window.Plotly;
}

/** A colour of the style sheet as rgb(), since Plotly can't read a CSS variable. */
function themeColor(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function themed({ xaxis, yaxis, ...layout }, colors) {
  const axis = ({ title, ...given } = {}) => ({
    gridcolor: colors.grid,
    linecolor: colors.line,
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    title: title && { text: title, standoff: 10 },
    ...given,
  });
  return {
    paper_bgcolor: colors.surface,
    plot_bgcolor: colors.surface,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colors.muted },
    margin: { l: 10, r: 12, t: 26, b: 10 },
    hoverlabel: { bgcolor: colors.surface, bordercolor: colors.line, font: { color: colors.text }, align: "left" },
    modebar: { bgcolor: colors.surface, color: colors.muted, activecolor: colors.accent },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: false,
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

function Plot({ label, height, describe, inputs = [describe], onSelect }) {
  const [frame, figure, selecting] = [useRef(), useRef(), useRef()];
  const [width, setWidth] = useState(0);
  const [{ value: plotly, error }, theme] = [useAnswer(loadPlotly, []), useCount("change", DARK)];
  selecting.current = onSelect;

  useLayoutEffect(() => {
    const [drawn, observer] = [figure.current, new ResizeObserver(([{ target }]) => setWidth(target.clientWidth))];
    observer.observe(frame.current);
    return () => {
      observer.disconnect();
      // Not at once: Plotly may be in the middle of drawing.
      setTimeout(() => window.Plotly?.purge(drawn), 1000);
    };
  }, []);

  function draw() {
    if (!plotly || width === 0) return;
    const colors = Object.fromEntries(COLORS.map((name) => [name, themeColor(name)]));
    const { traces, ...layout } = describe(colors, width);
    plotly.react(figure.current, traces, themed({ ...layout, width, height }, colors), CONFIG).then((drawn) => {
      drawn.removeAllListeners?.("plotly_selected");
      drawn.on?.("plotly_selected", (event) => event?.range && selecting.current?.(event.range));
    });
  }

  // Changes that come faster than frames are drawn once.
  useLayoutEffect(() => {
    const due = requestAnimationFrame(draw);
    return () => cancelAnimationFrame(due);
  }, [plotly, width, theme, ...inputs]);

  return html`<div class="plot" role="figure" aria-label=${label} style=${{ height: `${height}px` }} ref=${frame}>
    ${error ? failure(error) : !plotly && placeholder("Drawing…")}<div ref=${figure} />
  </div>`;
}

/**
 * `describe(colors, width)` gives the `traces`, beside the fields of Plotly's layout. With `inputs`, it is drawn again
 * only when they change. `onSelect` is told of a dragged range.
 */
export const plot = (label, height, describe, more) => html`<${Plot} ...${{ label, height, describe }} ...${more} />`;

/** A table with a bar in each row. A bar is {name, value, text, color}, and the `titles` are [of names, of values]. */
export function barPlot(label, bars, titles) {
  const [least, most] = [Math.min, Math.max].map((pick) => bars.reduce((end, { value }) => pick(end, value), 0));
  const length = (value) => `${(100 * value) / (most - least || 1)}%`;
  const place = (value) => ({ marginLeft: length(Math.min(value, 0) - least), width: length(Math.abs(value)) });
  const columns = [
    { title: titles[0], cell: ({ name }) => name },
    { title: titles[1], cell: ({ value, color }) => html`<div class="bar" style=${{ ...place(value), color }} />` },
    { title: unseen("Value"), kind: "number", cell: ({ text }) => text },
  ];
  return html`<${Table} label=${label} columns=${columns} items=${bars} step=${15} look="bars tall wrapping" />`;
}

const FEWEST_IN_A_SPECTRUM = 20;
const FEWEST_BY_COLUMN = 100;

export const axisTitle = (reading) => (reading?.x_unit ? literal(reading.x_unit) : "Wavelength or wavenumber");

/** Those of the `items` that have a `place` on an axis, in its order. Null where they are too few for a spectrum. */
export function spectrumOf(items) {
  const placed = items.filter(({ place }) => place !== null).sort((first, second) => first.place - second.place);
  return placed.length > FEWEST_IN_A_SPECTRUM ? placed : null;
}

/** The field `key` of each of a spectrum's items, as a line. Those that `isMarked` get a dot. */
export function alongAxis(label, spectrum, key, { xTitle, yaxis, isMarked = () => false }) {
  const trace = (items) => ({
    x: items.map(({ place }) => place),
    y: items.map((item) => item[key]),
    hoverinfo: "x+y",
  });
  return plot(label, 280, (colors) => ({
    traces: [
      { ...trace(spectrum), mode: "lines", fill: "tozeroy", line: { color: colors.accent, width: 1.5 } },
      { ...trace(spectrum.filter(isMarked)), mode: "markers", marker: { color: colors.warn, size: 6 } },
    ],
    xaxis: { title: xTitle },
    yaxis,
  }));
}

/**
 * A value for each of a version's features: a spectrum's along its axis, and the others as bars, the largest first.
 * Very many may be a spectrum whose names give no axis, so they are drawn by column too.
 */
export function byFeature(label, { features, reading }, values, { axis, write, color, places }) {
  const items = values.map((value, at) => ({ ...features[at], value, place: places[at] }));
  const spectrum = spectrumOf(items);
  const numbered = items.length > FEWEST_BY_COLUMN && items.map((item, at) => ({ ...item, place: at + 1 }));
  const [line, xTitle] = spectrum ? [spectrum, axisTitle(reading)] : [numbered, "Column"];
  const bars = items
    .filter(({ used, place }) => used && (!spectrum || place === null))
    .sort((first, second) => Math.abs(second.value) - Math.abs(first.value))
    .map(({ name, value }) => ({ name: isolated(name), value, text: write(value), color: color?.(value) }));
  return [
    line && alongAxis(`${label} along the axis`, line, "value", { xTitle, yaxis: axis }),
    bars.length > 0 && barPlot(label, bars, ["Feature", axis.title]),
  ];
}
