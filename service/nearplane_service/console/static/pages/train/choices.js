// Everything that is chosen for one file. Another file gets another of these, so nothing carries over.

import { call, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { addMindingCallers } from "../../parts/compatibility.js";
import { form, occupy } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { failed } from "../../parts/states.js";
import { Problem } from "../../problem.js";
import { columnsCard } from "./columns.js";
import { reviewer } from "./columns/review.js";
import { columnRoles } from "./columns/roles.js";
import { withoutOthers } from "./earlier.js";
import { keepingChooser } from "./keeping.js";
import { methodChooser } from "./method.js";
import { nameChooser } from "./name.js";
import { notesChooser } from "./notes.js";
import { validationCard } from "./source.js";
import { spectraCard } from "./spectra.js";
import { submitter } from "./submit.js";
import { taskChooser } from "./task.js";

const SETTLING = 250;

/** `start` fills the fields: the `name`, and perhaps a `method` and `params`, or all that `startFrom` gives. */
export function choicesForm(methods, data, start, onJob) {
  const life = new AbortController();
  const params = start.params ?? {};
  const roles = columnRoles(start.columns);
  const name = nameChooser(start.name, start.earlier, checkSoon);
  const look = (preprocess, signal) =>
    call(route("datasets", data.dataset.id, "spectra"), { json: { ...roles.values(), preprocess }, signal });
  const spectra = spectraCard(methods.get("auto").properties.preprocess, params.preprocess ?? [], look);
  const task = taskChooser(params, (chosen) => method.choose(chosen));
  const method = methodChooser(methods, start, task.follow);
  const review = reviewer(life.signal, task.offer, (found) => roles.learn(found) && columnsShown.draw());
  const keeping = keepingChooser(checkSoon);
  const notes = notesChooser();
  const validation = validationCard(data.options, () => fill(trouble));
  const { submit, isUnanswered } = submitter();
  const [columnsPlace, trouble] = [h("div"), h("div.stack")];
  let [timer, reviewing, columnsShown] = [null, null, null];

  /** The field of the request that names the version to follow, if one is followed. */
  const following = () => name.followed() && (keeping.isExtending() ? "extend" : "like");
  const reference = () => following() && { [following()]: start.earlier.version };

  function check() {
    clearTimeout(timer);
    spectra.refresh();
    keeping.offer(name.followed(), data.dataset);
    const query = following() ? { model: name.value(), ...reference() } : {};
    reviewing = review.check(data.dataset, roles.values(following()), query);
  }

  /** Ticking several columns in a row reads the file once. */
  function checkSoon() {
    stopChecking();
    timer = setTimeout(check, SETTLING);
  }

  function stopChecking() {
    clearTimeout(timer);
    reviewing = null;
    review.clear();
    fill(trouble);
  }

  async function train() {
    fill(trouble);
    // After a lost answer, the change may be this very request's.
    if (!isUnanswered()) await name.confirm();
    await validation.settled();
    // The class to learn and the costs are those of the label as it is now.
    if (reviewing === null) check();
    const awaited = reviewing;
    await awaited;
    if (awaited !== reviewing || !element.reportValidity()) return;
    const [columns, chosen] = [roles.values(following()), method.values()];
    const shown = { ...chosen.params, ...spectra.values(), ...task.values() };
    if (columns.label === null && chosen.method !== "one_class")
      throw new Problem("no_labels", "Choose a label, or the task “Accept or reject, against one class”.");
    const json = {
      dataset: data.dataset.id,
      ...columns,
      ...chosen,
      params: following() ? withoutOthers(shown, params, methods.get(chosen.method)) : shown,
      ...reference(),
      ...keeping.values(),
      ...notes.values(),
      ...validation.values(),
    };
    const model = name.value();
    const job = await addMindingCallers(model, "Train", (query) => submit(model, json, query));
    if (job) onJob(job);
  }

  // It is no submit button, so that Enter in a field or on a tick box never starts a training.
  const onclick = () => occupy(button, train, (error) => fill(trouble, failed(error)));
  const button = h("button.primary", { type: "button", onclick }, "Train");
  const training = card(
    { title: "Training" },
    h("div.fields.wide", {}, name.element, keeping.element),
    name.notice,
    task.element,
    method.element,
    notes.element,
    trouble,
    h("div.row", {}, button),
  );
  const element = form("form.stack", () => {}, columnsPlace, spectra.element, validation.element, training);
  element.addEventListener("input", () => fill(trouble));

  return {
    element,
    name: name.value,
    refresh: name.refresh,
    /** To be called whenever the data set changes. */
    follow(isReading) {
      const dataset = isReading ? null : data.dataset;
      stopChecking();
      spectra.offer(dataset);
      element.inert = isReading;
      if (!isReading) element.hidden = dataset === null;
      if (dataset === null) return;
      roles.follow(dataset);
      columnsShown = columnsCard(dataset, roles, checkSoon, review.element);
      fill(columnsPlace, columnsShown.element);
      name.refresh();
      check();
    },
    close() {
      stopChecking();
      life.abort();
      spectra.offer(null);
      validation.close();
    },
  };
}
