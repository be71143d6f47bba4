// A Plotly figure that follows its size and the theme, and the plain plots that several pages draw.

import { shortenApart } from "../format.js";
import { Problem, failure, placeholder } from "../parts/layout.js";
import { html, useAnswer, useCount, useLayoutEffect, useRef, useState } from "../view.js";

/** Plotly reads tags and entities in every label. A user's text goes through this, and never into a template. */
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const LEGEND = {
  showlegend: true,
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
};

// The buttons are named one by one, so that none that sends a figure elsewhere can appear.
const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};
const COLORS = ["surface", "text", "muted", "line", "grid", "accent", "good", "warn", "bad"];

let library = null;

/** It is large, so it is fetched by the first page that draws. */
function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    function onerror() {
      library = null;
      reject(new Problem("The plotting library could not be loaded. Check that the service is running."));
    }
    const src = new URL("../plotly/plotly.min.js", import.meta.url);
    document.head.append(
      Object.assign(document.createElement("script"), { src, onerror, onload: () => resolve(window.Plotly) }),
    );
  });
  return library;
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
    hovermode: "closest",
    showlegend: false,
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

function Plot({ label, height, describe, inputs = [describe], isStill, onSelect }) {
  const [frame, figure, selecting] = [useRef(), useRef(), useRef()];
  const [width, setWidth] = useState(0);
  const [{ value: plotly, error }, theme] = [useAnswer(loadPlotly, []), useCount("themechange")];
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
    const config = isStill ? { ...CONFIG, displayModeBar: false } : CONFIG;
    plotly.react(figure.current, traces, themed({ ...layout, width, height }, colors), config).then((drawn) => {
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
 * only when they change. A plot that `isStill` has no tools, and `onSelect` is told of a dragged range.
 */
export const plot = (label, height, describe, more) => html`<${Plot} ...${{ label, height, describe }} ...${more} />`;

/**
 * Horizontal bars, the first on top. A bar is {name, suffix, value, text, color}.
 * A long name is cut, but no suffix.
 */
export function barPlot(label, bars, xaxis) {
  const places = [...bars.keys()];
  const values = bars.map(({ value }) => value);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const room = 0.18 * (most - least || 1);

  function describe(colors, width) {
    const trace = {
      type: "bar",
      orientation: "h",
      y: places,
      x: values,
      text: bars.map(({ text }) => text),
      textposition: "outside",
      textfont: { color: colors.text, size: 12 },
      constraintext: "none",
      cliponaxis: false,
      marker: { color: bars.map(({ color }) => color ?? colors.muted), cornerradius: 3 },
      hovertext: bars.map(({ name, suffix = "", text }) => `${literal(name)}${suffix}: ${text}`),
      hoverinfo: "text",
    };
    const names = shortenApart(
      bars.map(({ name }) => String(name)),
      width < 420 ? 12 : 30,
    );
    const ticktext = bars.map(({ suffix = "" }, at) => `${literal(names[at])}${suffix}`);
    const ticks = { tickvals: places, ticktext, ticklabelstandoff: 6, showgrid: false };
    return {
      traces: [trace],
      xaxis: { ...xaxis, range: [least && least - room, most + room], fixedrange: true },
      yaxis: { ...ticks, range: [bars.length - 0.5, -0.5], fixedrange: true },
      margin: { l: 10, r: 16, t: 2, b: 10 },
      bargap: 0.3,
    };
  }

  return plot(label, 56 + Math.max(bars.length, 2) * (bars.length > 12 ? 20 : 28), describe, { isStill: true });
}

const FEWEST_IN_A_SPECTRUM = 20;
const FEWEST_BY_COLUMN = 100;
const MOST_BARS = 15;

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
 * A number for each feature, as {name, used, place, value, text, color}: a spectrum's along its axis, and the
 * largest others as bars. Very many may be a spectrum whose names give no axis, so they are drawn by column too.
 */
export function byFeature(label, items, reading, axis) {
  const spectrum = spectrumOf(items);
  const numbered = items.length > FEWEST_BY_COLUMN && items.map((item, at) => ({ ...item, place: at + 1 }));
  const [line, xTitle] = spectrum ? [spectrum, axisTitle(reading)] : [numbered, "Column"];
  const others = items
    .filter(({ used, place }) => used && (!spectrum || place === null))
    .sort((first, second) => Math.abs(second.value) - Math.abs(first.value));
  const title = others.length > MOST_BARS ? `${axis.title} (the largest ${MOST_BARS})` : axis.title;
  return [
    line && alongAxis(`${label} along the axis`, line, "value", { xTitle, yaxis: axis }),
    others.length > 0 && barPlot(label, others.slice(0, MOST_BARS), { ...axis, title }),
  ];
}
