// A class has one colour and one symbol, on every page.

import { count, whole } from "../format.js";
import { html } from "../view.js";

// All are of middling lightness, so that they show on both backgrounds.
const COLORS = [
  "#3b7ddd",
  "#e8862a",
  "#1fa588",
  "#d4507f",
  "#8f6be0",
  "#b8a11c",
  "#2fb0d8",
  "#a9714b",
  "#6cae3a",
  "#7f8b9c",
];
const SYMBOLS = { circle: "●", square: "■", "triangle-up": "▲", diamond: "◆", cross: "✚" };
const MOST_IN_LEGEND = 30;

/** Further hues lie a golden angle apart, so that none repeats. */
export const classColor = (index) => COLORS[index] ?? `hsl(${(index * 137) % 360}, 55%, ${45 + 10 * (index % 3)}%)`;

/** Looks up a version's classes by their labels. One that the version lacks, as validation data may have, is grey. */
export function palette(labels) {
  const places = new Map(labels.map((label, index) => [label, index]));
  const index = (label) => places.get(label);
  const color = (label) => (places.has(label) ? classColor(index(label)) : "#999999");
  const symbol = (label) => Object.keys(SYMBOLS)[(index(label) ?? 0) % 5];
  const chip = (label) =>
    html`<span class="chip">
      <i aria-hidden="true" data-symbol=${SYMBOLS[symbol(label)]} style=${{ color: color(label) }} />
      <bdi title=${String(label)}>${String(label)}</bdi>
    </span>`;
  return { labels, index, color, symbol, chip };
}

export const counted = (what, rows) => html`<span>${what} <span class="muted">${whole(rows)}</span></span>`;

/** `rowsOf(label)` gives the number to show beside each. */
export function legend(classes, labels = classes.labels, rowsOf = null) {
  const entry = (label) => (rowsOf ? counted(classes.chip(label), rowsOf(label)) : classes.chip(label));
  const rest = labels.length - MOST_IN_LEGEND;
  return html`<div class="legend row">
    ${labels.slice(0, MOST_IN_LEGEND).map(entry)}${rest > 0 && `and ${count(rest, "more class", "more classes")}`}
  </div>`;
}
