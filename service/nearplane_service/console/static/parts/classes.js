// A class has one colour and one symbol, on every page.

import { count, whole } from "../format.js";
import { html } from "../view.js";

// All are of middling lightness, so that they show on both backgrounds. Colour and symbol repeat together after 145.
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
  "#ef8df0",
  "#94c5a4",
  "#8a5b8a",
  "#e0a5ac",
  "#667824",
  "#a3b2fe",
  "#b6c31d",
  "#1a7b91",
  "#bc80bc",
  "#fd717d",
  "#bd3a2f",
  "#30c979",
  "#b355b5",
  "#17d0d9",
  "#e05d3f",
  "#6263b8",
  "#8592dc",
  "#d1b473",
  "#c08784",
];
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "cross"];
const MOST_IN_LEGEND = 30;

export const classColor = (index) => COLORS[index % COLORS.length];

/** Looks up a version's classes by their labels. One that the version lacks, as validation data may have, is grey. */
export function palette(labels) {
  const places = new Map(labels.map((label, index) => [label, index]));
  const index = (label) => places.get(label);
  const color = (label) => (places.has(label) ? classColor(index(label)) : "#999999");
  const symbol = (label) => SYMBOLS[(index(label) ?? 0) % SYMBOLS.length];
  const chip = (label) =>
    html`<span class="chip">
      <i class=${symbol(label)} style=${{ background: color(label) }} />
      <bdi title=${String(label)}>${String(label)}</bdi>
    </span>`;
  return { labels, index, color, symbol, chip };
}

export const counted = (what, rows) => html`<span>${what} <span class="muted">${whole(rows)}</span></span>`;

/** `rowsOf(label)` gives the number to show beside each. */
export function legend(classes, labels = classes.labels, rowsOf = null) {
  const entry = (label) => (rowsOf ? counted(classes.chip(label), rowsOf(label)) : classes.chip(label));
  const rest = labels.length - MOST_IN_LEGEND;
  return html`<div class="legend">
    ${labels.slice(0, MOST_IN_LEGEND).map(entry)}${rest > 0 && `and ${count(rest, "more class", "more classes")}`}
  </div>`;
}
