// The list of models, which greets a newcomer while it is empty.

import { call, listAll, route } from "../api.js";
import { modelLink, moment, whole } from "../format.js";
import { PageHead, Table, answeredPage, badge, placeholder } from "../parts/layout.js";
import { ImportButton } from "../parts/releases.js";
import { headline } from "../parts/scores.js";
import { html, useAnswer, useCount } from "../view.js";

const WELCOME =
  "There are no models yet. Press “Train a model”, and drop a table with one row for each sample and one column for " +
  "its class. There are samples to try, too.";

/** The list has no scores, so each row that is shown asks for its version. */
function Score({ model }) {
  const path = route("models", model.name, "versions", model.serving_version ?? "latest");
  const { value, error } = useAnswer((signal) => call(path, { signal }), [model]);
  return value ? headline(value) : error ? "–" : "…";
}

const COLUMNS = [
  { title: "Model", cell: ({ name }) => html`<a class="name" href=${modelLink(name)}><b>${name}</b></a>` },
  { title: "Score", cell: (model) => html`<${Score} model=${model} />` },
  { title: "Versions", kind: "number", cell: (model) => whole(model.version_count) },
  {
    title: "Served",
    cell: ({ serving_version: served }) => (served ? `version ${served}` : badge("all held", "warn")),
  },
  { title: "Updated", cell: (model) => moment(model.updated_at) },
];

export function ModelsPage() {
  const models = useAnswer((signal) => listAll(route("models"), signal), [useCount("refresh")]);
  const list = (items) =>
    html`<div class="card"><${Table} label="Models" columns=${COLUMNS} items=${items} step=${30} /></div>`;
  const page = (items) => html`
    <${PageHead} title="Models" text="Each is an endpoint that classifies rows.">
      <${ImportButton} /><a class="button primary" href="#/train">Train a model</a>
    <//>
    ${items.length > 0 ? list(items) : placeholder(WELCOME)}`;
  return answeredPage(models, page);
}
