// Which column is the label, which the group, and which are left out.

import { fill, h } from "../../dom.js";
import { count, whole } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { badge, card } from "../../parts/layout.js";

const MOST_LISTED = 300;
const FEW = 12;

/** Whether it looks like part of a spectrum. The service has the last word on that. */
export const isPlace = ({ name, kind }) => kind === "numeric" && /^(x|nm|wl|wn)?[ _]?-?\d[\d.,]{2}/i.test(name);

export function columnChooser({ columns }, onChange) {
  const options = columns.map(({ name }, at) => [at, name]);
  const endsInSpectrum = columns.length > FEW && columns.slice(-2).every(isPlace);
  const label = select([[-1, "None"], ...options], endsInSpectrum ? -1 : columns.length - 1, { onchange: draw });
  const group = select([[-1, "None"], ...options], -1, { onchange: draw });
  const filter = h("input", {
    type: "search",
    placeholder: "Find columns",
    "aria-label": "Find columns",
    oninput: draw,
  });
  // Enter would start the training.
  filter.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  const [list, tally, labelHint] = [h("div.columns"), h("span.muted", { role: "status" }), h("span")];
  const ignored = new Set();

  const chosen = (choice) => columns[choice.value];
  const roleOf = (column) =>
    column === chosen(label) ? "label" : column === chosen(group) ? "group" : column.left_out ? "id" : null;
  const isFeature = (column) => !roleOf(column) && !ignored.has(column);
  const matching = () => columns.filter(({ name }) => name.toLowerCase().includes(filter.value.trim().toLowerCase()));

  function announce() {
    fill(tally, `${whole(columns.filter(isFeature).length)} of ${count(columns.length, "column")}`);
    onChange();
  }

  function use(column, isUsed) {
    if (isUsed) ignored.delete(column);
    else ignored.add(column);
  }

  function item(column) {
    const role = roleOf(column);
    const box = h("input", { type: "checkbox", checked: isFeature(column), disabled: role !== null });
    box.addEventListener("change", () => {
      use(column, box.checked);
      announce();
    });
    const kind = column.kind === "numeric" ? "numbers" : count(column.distinct, "category", "categories");
    const about = h("small", {}, kind, column.missing > 0 && `, ${whole(column.missing)} missing`);
    const name = h("bdi", { title: column.name }, column.name);
    return h(
      "label.check",
      {},
      box,
      h("span", {}, name, about),
      role && badge(role, role === "id" ? "plain" : "accent"),
    );
  }

  function draw() {
    const found = matching();
    const rest = found.length - MOST_LISTED;
    const note =
      found.length === 0
        ? "No column has that in its name."
        : rest > 0 && `And ${whole(rest)} more: find them by name.`;
    fill(list, found.slice(0, MOST_LISTED).map(item), note && h("p.muted", {}, note));
    const hint = chosen(label)
      ? `The column to predict. It has ${count(chosen(label).distinct, "different value")}.`
      : "Without a label, all rows are of one class, against which new ones are accepted or rejected.";
    fill(labelHint, hint);
    const isBoth = chosen(group) && chosen(group) === chosen(label);
    group.setCustomValidity(isBoth ? "The label can't also be the group." : "");
    announce();
  }

  function useAll(text, isUsed) {
    const onclick = () => {
      for (const column of matching()) use(column, isUsed);
      draw();
    };
    return h("button.small", { type: "button", onclick }, text);
  }

  draw();
  const tools = h("div.row.tight", {}, columns.length > FEW && filter, useAll("All", true), useAll("None", false));
  return {
    element: card(
      { title: "Columns" },
      h(
        "div.fields.wide",
        {},
        field("Label", label, labelHint),
        field(
          "Group",
          group,
          "Rows that share its value, such as repeat scans of one sample, stay together when scored.",
        ),
      ),
      h("div.row.apart", {}, h("h3", {}, "Features ", tally), tools),
      list,
    ),
    values() {
      const names = (some) => some.map(({ name }) => name);
      const ignore = names([...ignored].filter((column) => !roleOf(column)));
      const values = { label: chosen(label)?.name, group: chosen(group)?.name, ignore };
      // Left unnamed, words in the last column would be taken for the label.
      const last = columns.at(-1);
      if (chosen(label) || last.kind === "numeric") return values;
      if (roleOf(last) === "id") return { ...values, ignore: [...ignore, last.name] };
      return isFeature(last) ? { ...values, categorical: [last.name] } : values;
    },
  };
}
