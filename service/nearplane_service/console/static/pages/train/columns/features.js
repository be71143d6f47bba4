// The list of columns, in which the features are ticked: one by one, by their names, or as a range.

import { fill, h } from "../../../dom.js";
import { count, whole } from "../../../format.js";
import { field, select } from "../../../parts/controls.js";
import { badge } from "../../../parts/layout.js";

const LISTED_AT_ONCE = 300;
const FEW = 12;
const MOST_RUNS = 6;
const TONES = { id: "plain", unused: "plain", fault: "warn" };

/** Such as “1100 to 1180, moisture”, since not all of a long list is in view. */
function describeRuns(columns, isFeature) {
  const runs = [];
  columns.forEach((column, at) => {
    if (!isFeature(column)) return;
    if (at > 0 && isFeature(columns[at - 1])) runs.at(-1)[1] = column.name;
    else runs.push([column.name]);
  });
  const rest = runs.length > MOST_RUNS ? ", …" : "";
  return runs.slice(0, MOST_RUNS).map((run) => run.join(" to ")).join(", ") + rest;
}

/** `onInsist` is told of a column that is wanted although the service would leave it unused. */
export function featureList(columns, roles, onChange, onInsist) {
  const filter = h("input", { type: "search", placeholder: "Find columns", "aria-label": "Find columns", oninput: draw });
  const [list, tally, runs] = [h("div.columns"), h("span.muted", { role: "status" }), h("p.muted")];
  const matching = () => columns.filter(({ name }) => name.toLowerCase().includes(filter.value.trim().toLowerCase()));
  const isLong = columns.length > FEW;
  let [listed, boxes, anchor] = [LISTED_AT_ONCE, new Map(), null];

  function summarise() {
    fill(tally, `${whole(columns.filter(roles.isFeature).length)} of ${count(columns.length, "column")}`);
    fill(runs, describeRuns(columns, roles.isFeature));
  }

  function tick(some, isUsed) {
    roles.tick(some, isUsed);
    for (const [column, box] of boxes) box.checked = roles.isFeature(column);
    summarise();
    onChange();
  }

  const between = (some, ...ends) => some.slice(Math.min(...ends), Math.max(...ends) + 1);

  function item(column, at, found) {
    const bar = roles.barOf(column);
    const box = h("input", { type: "checkbox", checked: roles.isFeature(column), disabled: bar !== undefined });
    box.addEventListener("click", ({ shiftKey }) => {
      if (roles.isUnused(column)) {
        onInsist(column);
        return boxes.get(column).focus();
      }
      tick(between(found, shiftKey ? (anchor ?? at) : at, at), box.checked);
      anchor = at;
    });
    boxes.set(column, box);
    const isNumeric = (column.kind === "numeric" || column.fault) && !roles.isCategorical(column);
    const kind = isNumeric ? "numbers" : count(column.distinct, "category", "categories");
    const about = h("small", {}, kind, column.missing > 0 && `, ${whole(column.missing)} missing`);
    const name = h("bdi", { title: column.name }, column.name);
    const mark = bar ?? (column === roles.columnOf("group") ? "group" : roles.isUnused(column) && "unused");
    return h("label.check", {}, box, h("span", {}, name, about), mark && badge(mark, TONES[mark] ?? "accent"));
  }

  function draw() {
    [boxes, anchor] = [new Map(), null];
    const found = matching();
    const more = () => {
      listed += LISTED_AT_ONCE;
      draw();
      boxes.get(found[listed - LISTED_AT_ONCE]).focus();
    };
    fill(
      list,
      found.slice(0, listed).map(item),
      found.length === 0 && h("p.muted", {}, "No column has that in its name."),
      found.length > listed && h("p", {}, tool(`Show more (${whole(found.length - listed)} left)`, more)),
    );
    summarise();
  }

  const tool = (text, onclick) => h("button.small", { type: "button", onclick }, text);

  function rangeTools() {
    const options = columns.map(({ name }, at) => [at, name]);
    const [from, to] = [select(options, 0), select(options, columns.length - 1)];
    const range = () => between(columns, Number(from.value), Number(to.value));
    const tools = [
      tool("Use only these", () => (roles.tick(columns, false), tick(range(), true))),
      tool("Add these", () => tick(range(), true)),
      tool("Leave these out", () => tick(range(), false)),
    ];
    return h("div.row.range", {}, field("From column", from), field("To column", to), h("div.row.tight", {}, tools));
  }

  const all = [tool("All", () => tick(matching(), true)), tool("None", () => tick(matching(), false))];
  const head = h("div.row.apart", {}, h("h3", {}, "Features ", tally), h("div.row.tight", {}, isLong && filter, all));
  return { content: [head, isLong && [runs, rangeTools()], list], draw };
}
