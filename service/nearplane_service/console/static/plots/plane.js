// A model with two features, drawn whole: its rows, units and decision regions. With epochs, it is the paper's figure 1.

import { pause } from "../api.js";
import { fill, h } from "../dom.js";
import { shorten, whole } from "../format.js";
import { classColor, legend } from "../parts/classes.js";
import { card } from "../parts/layout.js";
import { axisOf, canRestore, classifier, nearest, preprocess, restore, stretch } from "./geometry.js";
import { literal, plot } from "./plot.js";
import { rowMarkers } from "./rows.js";
import { viewProducts, viewSquares } from "./views.js";

const MOST_CELLS_A_SIDE = 260;
const MOST_DISTANCES = 4_000_000;
const MOST_VIEW_PRODUCTS = 2_000_000_000;
const FRAME_MILLISECONDS = 120;
const BUSY_MILLISECONDS = 30;

function rangeOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = 0.08 * (high - low) || 1;
  return [low - margin, high + margin];
}

/** Each row's z, and what views add. Landmarks take a while, so the page gets its turns meanwhile. */
async function locate(rows, model, signal) {
  const [squares, located] = [viewSquares(model), []];
  let since = performance.now();
  for (const row of rows) {
    located.push({ z: preprocess(row, model.preprocessing), added: squares(row) });
    if (performance.now() - since < BUSY_MILLISECONDS) continue;
    await pause(0);
    signal.throwIfAborted();
    since = performance.now();
  }
  return located;
}

async function makeGrid(ranges, model, signal) {
  const most = Math.min(MOST_DISTANCES / model.items.length, MOST_VIEW_PRODUCTS / viewProducts(model));
  const side = Math.max(20, Math.min(MOST_CELLS_A_SIDE, Math.floor(Math.sqrt(most))));
  const [x, y] = ranges.map(([low, high]) =>
    Array.from({ length: side }, (_, at) => low + ((high - low) * (at + 0.5)) / side),
  );
  const rows = y.flatMap((up) => x.map((across) => [across, up]));
  const cells = await locate(rows, model, signal);
  return { x, y, cells: y.map((_, at) => cells.slice(at * side, (at + 1) * side)) };
}

function regions({ x, y, cells }, model, labels) {
  const classify = classifier(model, labels);
  const band = (_, index) => [index, index + 1].map((edge) => [edge / labels.length, classColor(index)]);
  return {
    type: "heatmap",
    x,
    y,
    z: cells.map((row) => row.map(({ z, added }) => classify(z, added))),
    zmin: -0.5,
    zmax: labels.length - 0.5,
    colorscale: labels.flatMap(band),
    opacity: 0.2,
    showscale: false,
    hoverinfo: "skip",
  };
}

/** One trace a class. A hyperplane crosses the whole plot; a flat reaches as far as the rows that it represents. */
function unitLines({ items, preprocessing }, rows, corners, classes) {
  // Quantile scaling bends a line.
  const steps = preprocessing.quantiles ? 200 : 1;
  return classes.labels.map((label) => {
    const units = items.filter((unit) => unit.class === label);
    const own = rows.filter((item) => item.class === label).map((item) => item.z);
    const winner = nearest(units);
    const winners = own.map((z) => winner(z));
    const points = units.flatMap((unit, at) => {
      const axis = axisOf(unit);
      if (!axis.direction) return [];
      const covered = unit.weights ? corners : own.filter((_, row) => winners[row] === at);
      return [...stretch(axis, covered, steps).map((z) => restore(z, preprocessing)), [null, null]];
    });
    const line = { color: classes.color(label), width: items.length > 20 ? 1.2 : 2.2 };
    return { mode: "lines", x: points.map(([x]) => x), y: points.map(([, y]) => y), line, hoverinfo: "skip" };
  });
}

function centers({ items, preprocessing }, classes, colors) {
  const flats = items.filter((unit) => unit.center);
  const places = flats.map((unit) => restore(unit.center, preprocessing));
  return {
    mode: "markers",
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    marker: {
      symbol: "star",
      size: 15,
      color: flats.map((unit) => classes.color(unit.class)),
      line: { color: colors.text, width: 1 },
    },
    text: flats.map((unit) => `Unit ${unit.unit}: ${literal(unit.class)}`),
    hoverinfo: "text",
  };
}

function epochSlider(snapshots, onMove) {
  const last = snapshots.length - 1;
  const slider = h("input", { type: "range", min: 0, max: last, value: last, "aria-label": "Epoch" });
  const shown = h("output");
  const play = h("button.small", { type: "button", onclick: () => (timer ? stop() : start()) }, "Play");
  let timer = null;

  function moveTo(place) {
    slider.value = place;
    slider.ariaValueText = shown.textContent = `Epoch ${whole(snapshots[place].epoch)}`;
    onMove(place === last ? null : snapshots[place]);
  }
  function stop() {
    clearInterval(timer);
    timer = null;
    fill(play, "Play");
  }
  function start() {
    if (slider.valueAsNumber === last) moveTo(0);
    fill(play, "Pause");
    const advance = () =>
      slider.isConnected && slider.valueAsNumber < last ? moveTo(slider.valueAsNumber + 1) : stop();
    timer = setInterval(advance, FRAME_MILLISECONDS);
  }

  slider.addEventListener("input", () => {
    stop();
    moveTo(slider.valueAsNumber);
  });
  moveTo(last);
  return h("div.epochs", {}, play, slider, shown);
}

/** Null unless the sample holds rows to draw. */
export async function planeCard(sample, trained, classes, signal) {
  const { preprocessing } = trained;
  const drawn = sample.items.filter(({ row }) => row && !row.includes(null));
  if (drawn.length === 0) return null;
  const values = drawn.map(({ row }) => row);
  const rows = (await locate(values, trained, signal)).map((place, at) => ({ ...drawn[at], ...place }));
  const ranges = [0, 1].map((at) => rangeOf(rows.map(({ row }) => row[at])));
  const corners = ranges[0].flatMap((x) => ranges[1].map((y) => preprocess([x, y], preprocessing)));
  const grid = await makeGrid(ranges, trained, signal);
  const withUnits = canRestore(preprocessing);
  let model = trained;

  const figure = plot("Rows, units and decision regions", 500, (colors) => {
    const classify = classifier(model, classes.labels);
    const judged = rows.map((item) => ({ ...item, predicted: classes.labels[classify(item.z, item.added)] }));
    const axis = (at) => ({
      title: literal(shorten(preprocessing.features[at].name, 40)),
      range: ranges[at],
      showgrid: false,
    });
    return {
      traces: [
        regions(grid, model, classes.labels),
        ...(withUnits ? unitLines(model, rows, corners, classes) : []),
        rowMarkers(judged, ({ row }) => row, classes, colors),
        ...(withUnits ? [centers(model, classes, colors)] : []),
      ],
      layout: { xaxis: axis(0), yaxis: axis(1), uirevision: "kept" },
    };
  });

  function showEpoch(snapshot) {
    // The output layer is trained after the last epoch, so before that the winner decides.
    model = snapshot ? { preprocessing, items: snapshot.units } : trained;
    figure.redraw();
  }

  const units = trained.items[0].weights
    ? "Each line is a unit."
    : "A star is a unit's centre, and its line the unit's main direction.";
  const views = trained.views?.length > 0 ? ", by the flats and the other views together" : "";
  const text = `${withUnits ? units : ""} The shade is the class that a row there would get${views}.`;
  const slider = sample.snapshots.length > 1 && epochSlider(sample.snapshots, showEpoch);
  return card({ title: "Decision regions", text }, legend(classes), figure, slider);
}
