// Each row's distance to one class against its distance to another.

import { fill, h } from "../dom.js";
import { count, shorten } from "../format.js";
import { field, select } from "../parts/controls.js";
import { card } from "../parts/layout.js";
import { measured } from "../parts/scores.js";
import { literal, plot } from "./plot.js";
import { rowMarkers } from "./rows.js";

/** The two classes that are most often taken for each other, as places in `labels`. */
function hardestPair(version, labels) {
  const { classes = [], counts } = measured(version)[0]?.scores.confusion ?? {};
  const places = classes.map((label) => labels.indexOf(label));
  let [pair, most] = [[0, 1], 0];
  for (let first = 0; first < classes.length; first++) {
    for (let second = first + 1; second < classes.length; second++) {
      const mistakes = counts[first][second] + counts[second][first];
      if (mistakes > most && places[first] >= 0 && places[second] >= 0)
        [pair, most] = [[places[first], places[second]], mistakes];
    }
  }
  return pair;
}

export function distancesCard(version, sample, classes) {
  const options = sample.classes.map((label, place) => [place, String(label)]);
  const choices = hardestPair(version, sample.classes).map((place) => select(options, place, { onchange: update }));
  const chosen = () => choices.map((choice) => Number(choice.value));
  const hasOthers = sample.classes.length > 2;
  const showOthers = h("input", { type: "checkbox", checked: sample.classes.length <= 5, onchange: update });
  const key = h("div.legend");

  const figure = plot("Distance to one class against distance to another", 440, (colors) => {
    const [across, up] = chosen();
    const isChosen = (item) => item.class === sample.classes[across] || item.class === sample.classes[up];
    const place = ({ distances }) => [distances[across], distances[up]];
    const others = showOthers.checked ? sample.items.filter((item) => !isChosen(item)) : [];
    const background = rowMarkers(others, place, classes, colors);
    Object.assign(background.marker, { color: colors.muted, symbol: "circle", size: 5, opacity: 0.35 });
    const rows = sample.items.filter(isChosen);
    const reach = (axis) => 1.06 * (Math.max(...[...rows, ...others].map((item) => place(item)[axis])) || 1);
    const axis = (index, side) => ({
      title: `Distance to ${literal(shorten(sample.classes[index], 30))}`,
      range: [-0.02 * reach(side), reach(side)],
    });
    const end = Math.max(reach(0), reach(1));
    const tie = {
      type: "line",
      x0: 0,
      y0: 0,
      x1: end,
      y1: end,
      layer: "below",
      line: { color: colors.muted, width: 1, dash: "dash" },
    };
    return {
      traces: [background, rowMarkers(rows, place, classes, colors)],
      layout: { xaxis: axis(across, 0), yaxis: axis(up, 1), shapes: [tie] },
    };
  });

  function update() {
    const others = hasOthers && showOthers.checked && h("span.chip", {}, h("i.circle.faint"), "other classes");
    fill(
      key,
      [...new Set(chosen())].map((place) => classes.chip(sample.classes[place])),
      others,
    );
    figure.redraw();
  }

  update();
  const text =
    `From a sample of ${count(sample.items.length, "training row")}. On the dashed line a row is as near to one class as to the other; ` +
    "far from both axes it is like neither.";
  const tools = [
    field("Across", choices[0]),
    field("Up", choices[1]),
    h("label.check", {}, showOthers, "Other classes"),
  ];
  return card({ title: "Class against class", text, tools: hasOthers && tools }, key, figure);
}
