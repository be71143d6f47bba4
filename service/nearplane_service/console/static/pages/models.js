// The list of models, which greets a newcomer while it is empty.

import { call, listAll, route } from "../api.js";
import { fill, h } from "../dom.js";
import { moment, whole } from "../format.js";
import { modelLink } from "../links.js";
import { importButton } from "../parts/import.js";
import { pageHead, table } from "../parts/layout.js";
import { headline } from "../parts/scores.js";
import { empty } from "../parts/states.js";

export async function modelsPage({ signal }) {
  const models = await listAll(route("models"), signal);
  if (models.length === 0) return welcome();

  // The list has no scores, so each row that is shown asks for its own, once.
  const answers = new Map();
  const ofServed = (describe) => (model) => {
    if (!answers.has(model))
      answers.set(model, call(route("models", model.name, "versions", model.serving_version), { signal }));
    const cell = h("span", {}, "…");
    answers.get(model).then(
      (version) => fill(cell, describe(version)),
      () => fill(cell, "–"),
    );
    return cell;
  };
  const columns = [
    { title: "Model", cell: ({ name }) => h("a.name", { href: modelLink(name) }, name) },
    { title: "Score", cell: ofServed(headline) },
    { title: "Classes", numeric: true, cell: ofServed((version) => whole(version.classes.length)) },
    { title: "Rows", numeric: true, cell: ofServed((version) => whole(version.rows)) },
    { title: "Versions", numeric: true, cell: (model) => whole(model.version_count) },
    { title: "Served", cell: (model) => `version ${model.serving_version}` },
    { title: "Updated", cell: (model) => moment(model.updated_at) },
  ];
  return [
    pageHead(
      "Models",
      "Each is an endpoint that classifies rows.",
      importButton(),
      h("a.button.primary", { href: "#/train" }, "Train a model"),
    ),
    h("div.card.flush", {}, table("Models", columns, models, { step: 30 })),
  ];
}

function welcome() {
  const step = (title, text) => h("li.card", {}, h("h2", {}, title), h("p.muted", {}, text));
  return [
    empty(
      h("h1", {}, "From a spreadsheet to an endpoint"),
      "There are no models yet. Nearplane fits each class with a few planes, and gives a row the class of the nearest.",
      h("a.button.primary", { href: "#/train" }, "Train a model"),
      importButton(),
    ),
    h(
      "ol.steps",
      {},
      step("Drop a table", "One row a sample, and one column for its class. There are samples to try, too."),
      step("Look at the model", "See how well it does, which classes it confuses, and how near each row lies."),
      step("Classify", "Type a row or drop a file, and copy the request into your own program."),
    ),
  ];
}
