// A class has one colour and one symbol, on every page.

import { h } from "../dom.js";

// They hold up on both backgrounds, and the first few stay apart under the common kinds of colour blindness.
const COLORS = ["#3b7ddd", "#e8862a", "#1fa588", "#d4507f", "#8f6be0", "#b8a11c", "#2fb0d8", "#a9714b", "#6cae3a", "#7f8b9c"];
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "cross"];
const GOLDEN_ANGLE = 137.508;

export function classColor(index) {
  return COLORS[index] ?? `hsl(${Math.round(index * GOLDEN_ANGLE) % 360}, 58%, ${[42, 54, 66][index % 3]}%)`;
}

export const classSymbol = (index) => SYMBOLS[index % SYMBOLS.length];

/** Looks up a version's classes by their labels. One that the version lacks, as validation data may have, is grey. */
export function palette(labels) {
  const places = new Map(labels.map((label, index) => [label, index]));
  const index = (label) => places.get(label);
  const color = (label) => (places.has(label) ? classColor(index(label)) : "#999999");
  const symbol = (label) => classSymbol(index(label) ?? 0);
  const chip = (label) => {
    const swatch = h(`i.${symbol(label)}`, { style: { background: color(label) } });
    return h("span.chip", {}, swatch, h("bdi", {}, String(label)));
  };
  return { labels, index, color, symbol, chip };
}

const MOST_IN_LEGEND = 60;

export function legend(classes) {
  const rest = classes.labels.length - MOST_IN_LEGEND;
  return h("div.legend", {}, classes.labels.slice(0, MOST_IN_LEGEND).map(classes.chip), rest > 0 && `and ${rest} more`);
}
