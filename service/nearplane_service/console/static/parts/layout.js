// Headings, cards and tables.

import { fill, h } from "../dom.js";
import { whole } from "../format.js";

export function pageHead(title, text, ...tools) {
  const heading = h("div", {}, h("h1", {}, title), text && h("p.muted", {}, text));
  return h("div.page-head", {}, heading, h("div.row", {}, tools));
}

export function card({ title, text, tools }, ...content) {
  const heading = h("div", {}, h("h2", {}, title), text && h("p.muted", {}, text));
  const head = h("div.card-head", {}, heading, tools && h("div.row", {}, tools));
  return h("section.card.stack", { "aria-label": title }, head, content);
}

export function folded(summary, ...content) {
  const element = h("details", {}, h("summary", {}, summary), h("div.stack", {}, content));
  // A browser can't point at a faulty field that is folded away.
  element.addEventListener("invalid", () => (element.open = true), true);
  return element;
}

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

/** `pairs` are [term, value]. */
export function facts(pairs) {
  return h(
    "dl.facts",
    {},
    pairs.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]),
  );
}

export function meter(share, color = "var(--accent)") {
  return h(
    "span.meter",
    { "aria-hidden": "true" },
    h("span", { style: { width: `${share * 100}%`, background: color } }),
  );
}

/** The keyboard can scroll it too. */
export const scroller = (label, content) =>
  h("div.scroll", { role: "group", "aria-label": label, tabindex: 0 }, content);

/**
 * A column is {title, cell(item, index), numeric, isLong}; a long cell gets a line of its own where rows are stacked.
 * Rows are drawn `step` at a time, so that any number can be given. `mark` gives a row's class.
 */
export function table(label, columns, items, { step = 200, tall = false, mark = () => null } = {}) {
  columns = columns.filter(Boolean);
  const align = (column) => ({ class: column.numeric ? "number" : column.isLong ? "long" : null });
  const head = h(
    "tr",
    {},
    columns.map((column) => h("th", { scope: "col", ...align(column) }, column.title)),
  );
  const body = h("tbody");
  const more = h("button.small", { type: "button", onclick: extend });

  function extend() {
    const start = body.rows.length;
    items.slice(start, start + step).forEach((item, offset) => {
      const cells = columns.map((column) => h("td", align(column), column.cell(item, start + offset)));
      body.append(h("tr", { class: mark(item) }, cells));
    });
    fill(more, `Show more (${whole(items.length - body.rows.length)} left)`).hidden = body.rows.length === items.length;
  }

  extend();
  const box = scroller(label, [h("table", {}, h("thead", {}, head), body), more]);
  box.classList.toggle("tall", tall);
  return box;
}
