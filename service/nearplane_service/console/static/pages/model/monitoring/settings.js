// Turning a prediction log on and off.

import { call, route } from "../../../api.js";
import { fill, h } from "../../../dom.js";
import { count, number } from "../../../format.js";
import { action, field, form, occupy } from "../../../parts/controls.js";
import { ask } from "../../../parts/dialogs.js";
import { card, folded } from "../../../parts/layout.js";
import { toast } from "../../../parts/states.js";

export async function settingsCard(name, onChange, signal) {
  const path = route("models", name, "monitoring");
  const sample = h("input", { type: "number", min: 0, max: 100, step: "any", required: true });
  const days = h("input", { type: "number", min: 0, max: 36_500, step: "any", required: true });
  const [text, save] = [h("span", { role: "status" }), h("button", {}, "Save")];
  const toggle = action("button", "", () => change({ log: !settings.log }));
  let settings;

  function show(found) {
    settings = found;
    [sample.value, days.value] = [number(100 * found.sample, 6), found.retention_days];
    for (const input of [sample, days]) input.defaultValue = input.value;
    const share = found.sample === 1 ? "Every prediction is" : `${sample.value}% of the predictions are`;
    const on = `On. ${share} kept for ${count(found.retention_days, "day")}, with the row's values and an id for its label.`;
    fill(
      text,
      found.log
        ? on
        : "Off. Turn it on to see volume, classes, drift and live accuracy. It stores the rows that callers send.",
    );
    fill(toggle, found.log ? "Turn off" : "Turn on").classList.toggle("primary", !found.log);
  }

  async function change(json) {
    show(await call(path, { method: "PUT", json }));
    onChange();
  }

  /** Only what was edited is sent, since the rest may have been changed elsewhere. */
  async function saveFields() {
    const edited = (input, unit = 1) => (input.value === input.defaultValue ? undefined : input.valueAsNumber / unit);
    const json = { sample: edited(sample, 100), retention_days: edited(days) };
    const loss = h(
      "p",
      {},
      `Rows and labels of ${name} older than ${count(days.valueAsNumber, "day")} are removed now, for good.`,
    );
    const isShorter = json.retention_days < (await call(path, { signal })).retention_days;
    if (isShorter && !(await ask("Keep rows for less time?", loss, "Shorten", { destroys: true }))) return;
    await change(json);
    toast("Saved.");
  }

  async function erase() {
    const loss = h("p", {}, "The log is turned off, and all of its rows and labels are removed, for good.");
    if (!(await ask(`Erase the log of ${name}?`, loss, "Erase", { destroys: true }))) return;
    await call(path, { method: "DELETE" });
    show(await call(path));
    onChange();
  }

  show(await call(path, { signal }));
  const fields = form(
    "form.stack",
    () => occupy(save, saveFields),
    h("div.fields", {}, field("Percent of predictions to log", sample), field("Days to keep them", days)),
    h("div.row", {}, save, action("button", "Erase the log", erase)),
  );
  return card({ title: "Prediction log", text, tools: toggle }, folded("Settings", fields));
}
