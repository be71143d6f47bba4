// The list of models, which greets a newcomer while it is empty.

import { call, listAll, route } from "../api.js";
import { modelLink, moment, whole } from "../format.js";
import { Empty, Heading, PageHead, Table, answeredPage, badge } from "../parts/layout.js";
import { ImportButton } from "../parts/releases.js";
import { headline } from "../parts/scores.js";
import { html, useAnswer, useCount } from "../view.js";

const tools = html`<${ImportButton} /><a class="button primary" href="#/train">Train a model</a>`;

function welcome() {
  const step = (title, text) => html`<li class="card"><h2>${title}</h2><p class="muted">${text}</p></li>`;
  const text =
    "There are no models yet. Nearplane fits each class with a few planes, and gives a row the class of the nearest.";
  return html`
    <${Empty} heading=${html`<${Heading} title="From a spreadsheet to an endpoint" />`} text=${text}>${tools}<//>
    <ol class="steps">
      ${step("Drop a table", "One row a sample, and one column for its class. There are samples to try, too.")}
      ${step("Look at the model", "See how well it does, which classes it confuses, and how near each row lies.")}
      ${step("Classify", "Type a row or drop a file, and copy the request into your own program.")}
    </ol>`;
}

const versions = new WeakMap();

/** The list has no scores, so each row that is shown asks for its version, once. */
function OfVersion({ model, describe }) {
  const path = route("models", model.name, "versions", model.serving_version ?? "latest");
  const { value, error } = useAnswer(() => versions.get(model) ?? versions.set(model, call(path)).get(model), [model]);
  return value ? describe(value) : error ? "–" : "…";
}

const ofVersion = (describe) => (model) => html`<${OfVersion} model=${model} describe=${describe} />`;
const COLUMNS = [
  { title: "Model", cell: ({ name }) => html`<a class="name" href=${modelLink(name)}>${name}</a>` },
  { title: "Score", cell: ofVersion(headline) },
  { title: "Classes", kind: "number", cell: ofVersion((version) => whole(version.classes.length)) },
  { title: "Rows", kind: "number", cell: ofVersion((version) => whole(version.rows)) },
  { title: "Versions", kind: "number", cell: (model) => whole(model.version_count) },
  {
    title: "Served",
    cell: ({ serving_version: served }) => (served ? `version ${served}` : badge("all held", "warn")),
  },
  { title: "Updated", cell: (model) => moment(model.updated_at) },
];

export function ModelsPage() {
  const models = useAnswer((signal) => listAll(route("models"), signal), [useCount("refresh")]);
  const list = (items) => html`
    <${PageHead} title="Models" text="Each is an endpoint that classifies rows.">${tools}<//>
    <div class="card flush"><${Table} label="Models" columns=${COLUMNS} items=${items} step=${30} /></div>`;
  return answeredPage(models, (items) => (items.length > 0 ? list(items) : welcome()));
}
