// Whether to tell classes apart, and at what costs, or to accept and reject against one, and then which.

import { fill, h } from "../../dom.js";
import { field, select } from "../../parts/controls.js";

const TASKS = [
  ["blend", "Tell the classes apart"],
  ["one_class", "Accept or reject, against one class"],
];
const WEIGHINGS = [
  ["", "Every row counts the same"],
  ["balanced", "Every class counts the same"],
  ["costs", "Missing some classes costs more"],
];

/** `onChoice` is told of the method for the task. Choices are kept by label, and count only while they are shown. */
export function taskChooser({ target, class_weight: weights = "" }, onChoice) {
  const task = select(TASKS, null, { onchange: () => onChoice(task.value) });
  const hasCosts = typeof weights === "object";
  const weighing = select(WEIGHINGS, hasCosts ? "costs" : weights, { onchange: draw });
  const weighingField = field("Class weight", weighing);
  const costs = new Map(hasCosts ? Object.entries(weights) : []);
  const [targetPlace, costsPlace] = [h("div"), h("div.fields.narrow")];
  let classes = [];
  target = target === undefined ? "" : String(target);

  const isOneClass = () => task.value === "one_class";

  function targetField() {
    const options = [["", "Choose a class"], ...classes.map((name) => [name, name])];
    const choice = select(options, target, { required: true, onchange: () => (target = choice.value) });
    return field("Class to learn", choice, "Only its rows are learnt. The others show how many strangers are rejected.");
  }

  function costField(name) {
    const limits = { type: "number", min: 1e-6, step: "any", placeholder: 1 };
    const input = h("input", { ...limits, value: costs.get(name), oninput: () => costs.set(name, input.value) });
    return field(["Cost of missing ", h("bdi", {}, name)], input);
  }

  function draw() {
    [weighingField.hidden, targetPlace.hidden] = [isOneClass(), !isOneClass()];
    fill(targetPlace, isOneClass() && classes.length > 1 && targetField());
    fill(costsPlace, !isOneClass() && weighing.value === "costs" && classes.map(costField));
  }

  return {
    element: [h("div.fields.wide", {}, field("Task", task), weighingField, targetPlace), costsPlace],
    follow(method) {
      task.value = method === "one_class" ? method : "blend";
      draw();
    },
    offer(labels) {
      if (JSON.stringify(labels) === JSON.stringify(classes)) return;
      classes = labels;
      draw();
    },
    values() {
      if (isOneClass()) return classes.length > 1 && classes.includes(target) ? { target } : {};
      if (weighing.value !== "costs") return weighing.value ? { class_weight: weighing.value } : {};
      return { class_weight: Object.fromEntries(classes.map((name) => [name, Number(costs.get(name) || 1)])) };
    },
  };
}
