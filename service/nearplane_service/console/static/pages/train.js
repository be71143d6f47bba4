// From a file to a job. The form outlives a visit, so that the next version starts from the last one's choices.

import { call, route } from "../api.js";
import { fill, h } from "../dom.js";
import { jobLink } from "../links.js";
import { field, form, occupy } from "../parts/controls.js";
import { card, folded, pageHead } from "../parts/layout.js";
import { NAME_RULE, nameForFile, nameInput } from "../parts/model-name.js";
import { failed } from "../parts/states.js";
import { Problem } from "../problem.js";
import { columnChooser } from "./train/columns.js";
import { loadMethods, methodChooser } from "./train/method.js";
import { discard, sourceCard, upload } from "./train/source.js";
import { spectraCard } from "./train/spectra.js";
import { taskChooser } from "./train/task.js";

let draft = null;

export async function trainPage({ query, signal }) {
  const name = query.get("name");
  // One model's file must not wait under another's name, where a click would train it and serve it.
  if (!draft?.suits(name)) {
    const methods = await loadMethods(signal);
    draft?.abandon();
    draft = newDraft(methods, name);
  }
  return [pageHead("Train a model", "One row a sample, and one column that names its class."), draft.content];
}

function newDraft(methods, givenName) {
  const name = nameInput(givenName ?? "");
  const validation = h("input", { type: "file", multiple: true });
  const look = (preprocess, signal) =>
    call(route("datasets", dataset.id, "spectra"), { json: { ...columns.values(), preprocess }, signal });
  const spectra = spectraCard(methods.get("auto").properties.preprocess, look);
  const task = taskChooser(look, (chosen) => method.set({ method: chosen }));
  const method = methodChooser(methods, task.follow);
  const [columnsPlace, trouble] = [h("div"), h("div")];
  const start = h("button.primary", {}, "Train");
  let [dataset, columns, suggested, wasPreset] = [null, null, "", false];

  // Ticking several columns in a row reads the file once.
  let timer;
  function lookAgain() {
    clearTimeout(timer);
    timer = setTimeout(() => dataset && [spectra, task].forEach((part) => part.refresh()), 250);
  }

  function startOver(preset) {
    validation.value = "";
    if (preset || wasPreset) method.set(preset);
    wasPreset = Boolean(preset);
  }

  const source = sourceCard(startOver, (read) => {
    dataset = read;
    choices.hidden = dataset === null;
    fill(trouble);
    if (dataset === null) return;
    columns = columnChooser(dataset, lookAgain);
    spectra.offer(dataset);
    fill(columnsPlace, columns.element);
    if (name.value === suggested) name.value = suggested = nameForFile(dataset.filename);
  });

  async function submit() {
    fill(trouble);
    if (columns.values().label === undefined && method.values().method !== "one_class")
      throw new Problem("no_labels", "Choose a label, or the task “Accept or reject, against one class”.");
    const files = [...validation.files];
    const held = files.length > 0 ? await upload(files, source.options()) : undefined;
    try {
      const { params, ...chosen } = method.values();
      const json = {
        dataset: dataset.id,
        ...columns.values(),
        ...chosen,
        params: { ...params, ...spectra.values(), ...task.values() },
        validation: held && { dataset: held.id },
      };
      const job = await call(route("models", name.value, "train"), { json });
      location.hash = `${jobLink(job.id)}?open`;
    } finally {
      discard(held);
    }
  }

  const advanced = folded(["Method and parameters ", method.summary], method.element);
  const choices = form(
    "form.stack",
    () => occupy(start, submit, (error) => fill(trouble, failed(error))),
    columnsPlace,
    spectra.element,
    card(
      { title: "Training" },
      h(
        "div.fields.wide",
        {},
        field("Model name", name, `${NAME_RULE} An existing model gets a new version.`),
        field(
          "Validation file (optional)",
          validation,
          "Labelled rows that are scored and plotted, and never steer the fit.",
        ),
      ),
      task.element,
      advanced,
      method.caution,
      trouble,
      h("div.row", {}, start),
    ),
  );
  choices.hidden = true;
  // A browser can't point at a faulty field that is folded away.
  advanced.addEventListener("invalid", () => (advanced.open = true), true);

  return {
    content: [source.element, choices],
    suits: (asked) => (asked === null ? givenName === null : asked === name.value),
    abandon: source.abandon,
  };
}
