// The card in which each column is given its role.

import { fill, h } from "../../dom.js";
import { count } from "../../format.js";
import { field, removable, select } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { warnings } from "../../parts/states.js";
import { LABELS, namesField } from "../../wording.js";
import { featureList } from "./columns/features.js";
import { ROLES } from "./columns/roles.js";

const HINTS = {
  group: "Rows that share its value, such as repeat scans of one sample, stay together when scored.",
  weight: "How much each row counts. 0 leaves a row out.",
};

const GAP_ADVICE = "; if that stands for no value, add it to `missing`";

const describeLabel = (label) =>
  label
    ? `The column to predict. It has ${count(label.distinct, "different value")}.`
    : "Choose the column to predict. With none, rows can only be accepted or rejected, as one class.";

/** What the page does other than the user would expect, as the service's warnings are. */
function surprises(columns, roles) {
  const faulty = columns.filter((column) => roles.barOf(column) === "fault" && roles.isTicked(column));
  return [
    ...roles.lost().map(([role, name]) => `The file as read has no column “${name}”, which was the ${role}.`),
    ...faulty.map(({ name, fault }) => `“${name}” is left out: ${fault}${namesField(fault) ? "" : GAP_ADVICE}`),
  ].map((detail) => ({ detail }));
}

/** `footer` ends the card. `draw` shows the roles afresh. */
export function columnsCard({ columns }, roles, onChange, footer) {
  const options = columns.map(({ name }, at) => [at, name]);
  const [labelHint, chips, notes] = [h("span"), h("div.row.tight"), h("div.stack")];
  const changing = (change) => (cause) => {
    change(cause);
    draw();
    onChange();
  };
  const features = featureList(columns, roles, onChange, changing(roles.insist));

  const choices = ROLES.map((role) => {
    const onchange = changing(() => roles.assign(role, columns[choice.value]?.name ?? null));
    const choice = select([[-1, "None"], ...options], null, { onchange });
    return choice;
  });
  const categories = select([[-1, "Add a column"], ...options], -1, {
    onchange: changing(() => roles.setCategorical(columns[categories.value], true)),
  });

  function draw() {
    ROLES.forEach((role, at) => {
      choices[at].value = columns.indexOf(roles.columnOf(role));
      const first = roles.columnOf(role) && roles.barOf(roles.columnOf(role));
      choices[at].setCustomValidity(first && first !== role ? `The ${first} can't also be the ${role}.` : "");
    });
    categories.value = -1;
    const remove = (column) => changing(() => (categories.focus(), roles.setCategorical(column, false)));
    fill(chips, columns.filter(roles.isCategorical).map((column) => removable(column.name, remove(column))));
    fill(labelHint, describeLabel(roles.columnOf("label")));
    fill(notes, warnings(surprises(columns, roles)));
    features.draw();
  }

  draw();
  const fields = ROLES.map((role, at) => field(LABELS[role], choices[at], HINTS[role] ?? labelHint));
  const asCategories = field(LABELS.categorical, categories, "Their numbers are names, such as the codes of sites.");
  categories.after(chips);
  const content = [h("div.fields", {}, fields, asCategories), notes, features.content, footer];
  return { element: card({ title: "Columns" }, content), draw };
}
