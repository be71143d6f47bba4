// Whether to tell classes apart or to accept and reject against one, and then which.

import { fill, h } from "../../dom.js";
import { field, select } from "../../parts/controls.js";
import { failed } from "../../parts/states.js";

const TASKS = [
  ["blend", "Tell the classes apart"],
  ["one_class", "Accept or reject, against one class"],
];

/** `look` gives the data's classes, and `onChoice` is told of the method for the task. */
export function taskChooser(look, onChoice) {
  const task = select(TASKS, null, { onchange: () => onChoice(task.value) });
  const [place, trouble] = [h("div"), h("div")];
  let [target, latest, isOneClass] = [select([]), null, false];

  async function refresh() {
    fill(trouble);
    place.hidden = !isOneClass;
    // A hidden field must not hold the form back.
    target.disabled = !isOneClass;
    const attempt = (latest = isOneClass ? look([]) : null);
    const found = await attempt?.catch((error) => void (attempt === latest && fill(trouble, failed(error))));
    if (attempt !== latest || !isOneClass) return;
    const names = found?.classes.map(String) ?? [];
    const options = [["", "Choose a class"], ...names.map((name) => [name, name])];
    target = select(names.length > 1 ? options : [], target.value, { required: true });
    const hint = "Only its rows are learnt. The others show how many strangers are rejected.";
    fill(place, names.length > 1 && field("Class to learn", target, hint));
  }

  return {
    element: [h("div.fields.wide", {}, field("Task", task), place), trouble],
    refresh,
    follow(method) {
      isOneClass = method === "one_class";
      task.value = isOneClass ? method : "blend";
      refresh();
    },
    values: () => (isOneClass && target.value ? { target: target.value } : {}),
  };
}
