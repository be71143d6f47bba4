// The model's name, the task, and the method. Parameters come from the OpenAPI document, so new ones appear.

import { call } from "../../api.js";
import { count, join, setting, words } from "../../format.js";
import { Choice, Entry, named } from "../../parts/controls.js";
import { Folded, withCode } from "../../parts/layout.js";
import { NameEntry, NotesFields } from "../../parts/releases.js";
import { html } from "../../view.js";
import { methodOf } from "./draft.js";

// These have places of their own on the page.
const APART = ["preprocess", "target", "class_weight"];
const TASKS = [
  ["classify", "Tell the classes apart"],
  ["one_class", "Accept or reject, against one class"],
];
const WEIGHINGS = [
  ["", "Every row counts the same"],
  ["balanced", "Every class counts the same"],
  ["costs", "Missing some classes costs more"],
];

let schemas = null;

/** Each method's schema. `blend` is another name for `auto`. */
export async function loadMethods(signal) {
  schemas ??= (await call("openapi.json", { signal })).paths["/api/v1/models/{name}/train"].post.requestBody.content;
  const { method, params } = schemas["application/json"].schema.properties;
  const schemaOf = (name) =>
    params.anyOf.find(({ title }) => title.toLowerCase() === `${name.replaceAll("_", "")}params`);
  return new Map(["auto", ...method.enum].filter((name) => name !== "blend").map((name) => [name, schemaOf(name)]));
}

/** A search takes no notice of the default in the schema. */
function whenLeftOut({ description = "", default: standard = null }) {
  if (description.endsWith("unless given.")) return "Searched";
  return standard === null ? "Default" : `Default: ${standard}`;
}

/** A field for each of the `properties`. `values` has only those that are not left to the service. */
export function parameterFields(properties, values, onValues, unset = null) {
  return Object.entries(properties).map(([name, schema]) => {
    const kind = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
    const [label, hint] = [words(name), schema.description && withCode(schema.description)];
    function onValue(value) {
      const { [name]: _, ...others } = values;
      onValues(value === "" ? others : { ...others, [name]: value });
    }
    if (kind.type === "object") {
      const entries = Object.fromEntries(kind.propertyNames.enum.map((key) => [key, kind.additionalProperties]));
      const onMap = (map) => onValue(Object.keys(map).length > 0 ? map : "");
      return html`<${Folded} key=${name} title=${label}>
        <small>${hint}</small>
        <div class="fields">${parameterFields(entries, values[name] ?? {}, onMap, "")}</div>
      <//>`;
    }
    const field = { key: name, label, hint, value: values[name] };
    const standard = unset ?? whenLeftOut(schema);
    const choices = kind.type === "boolean" ? [true, false] : (kind.enum ?? ("const" in kind && [kind.const]));
    if (choices)
      return html`<${Choice} ...${field} options=${[["", standard], ...named(choices)]} onValue=${onValue} />`;
    if (kind.type === "string") return html`<${Entry} ...${field} placeholder=${standard} onValue=${onValue} />`;
    const bounds = {
      min: kind.minimum ?? kind.exclusiveMinimum,
      max: kind.maximum,
      step: kind.type === "integer" ? 1 : "any",
    };
    return html`<${Entry} ...${field} type="number" ...${bounds} placeholder=${standard}
      onDone=${(text) => onValue(text && Number(text))} />`;
  });
}

function Method({ choices, choose, methods }) {
  const method = methodOf(choices);
  const [{ description, properties }, given] = [methods.get(method), choices.params[method] ?? {}];
  // What every method has matters least, and goes last.
  const shape = (schema) => JSON.stringify({ ...schema, description: null });
  const isShared = (name) =>
    [...methods.values()].every((other) => shape(other.properties[name]) === shape(properties[name]));
  const shown = Object.entries(properties)
    .filter(([name]) => !APART.includes(name))
    .sort(([first], [second]) => isShared(first) - isShared(second));
  const set = shown.map(([name]) => name in given && `${name} ${setting(given[name])}`);
  const offered = [...methods.keys()].filter((name) => (name === "one_class") === choices.isOneClass);
  const onValues = (values) => choose({ params: { ...choices.params, [method]: values } });
  return html`<${Folded} title="Method and parameters"
    summary=${join([method, ...set, choices.seed && `seed ${choices.seed}`], ", ")}>
    <div class="fields wide">
      <${Choice} label="Method" hint=${withCode(description)} options=${named(offered)} value=${method}
        onValue=${(name) => choose({ method: name })} />
      <${Entry} label="Seed" hint="The same data and seed give the same model." type="number" min="0" max=${2 ** 32 - 1}
        placeholder="Default: 0" value=${choices.seed} onValue=${(seed) => choose({ seed })} />
    </div>
    <div class="fields" key=${method}>${parameterFields(Object.fromEntries(shown), given, onValues)}</div>
  <//>`;
}

/** Choices are kept by label, and count only while they are shown. */
function Task({ choices: { isOneClass, target, weighing, costs }, choose, classes }) {
  const known = classes.includes(target) ? target : "";
  const targetField = html`<${Choice} label="Class to learn" options=${[["", "Choose a class"], ...named(classes)]}
    hint="Only its rows are learnt. The others show how many strangers are rejected."
    fault=${!known && "Choose the class to learn."} value=${known} onValue=${(name) => choose({ target: name })} />`;
  const weighingField = html`<${Choice} label="Class weight" options=${WEIGHINGS} value=${weighing}
    onValue=${(way) => choose({ weighing: way })} />`;
  const costField = (name) =>
    html`<${Entry} key=${name} label=${html`Cost of missing <bdi>${name}</bdi>`} type="number" min="0.000001" step="any"
      placeholder="1" value=${costs.get(name)}
      onValue=${(cost) => choose({ costs: new Map(costs).set(name, cost) })} />`;
  return html`
    <div class="fields wide">
      <${Choice} label="Task" option="method" options=${TASKS} value=${isOneClass ? "one_class" : "classify"}
        onValue=${(task) => choose({ isOneClass: task === "one_class" })} />
      ${isOneClass ? classes.length > 1 && targetField : weighingField}
    </div>
    ${!isOneClass && weighing === "costs" && html`<div class="fields narrow">${classes.map(costField)}</div>`}`;
}

/** `rows` says what becomes of the file's rows, which could be added to those of the version that is `extensible`. */
export function TrainingFields({ choices, choose, methods, classes, rows, extensible }) {
  // Nothing is preselected for such a version, since a new file may hold its rows too, or may not.
  const adding = extensible && [
    ["", "Choose"],
    ["extend", `Add them to the ${count(extensible.rows, "row")} of version ${extensible.version}`],
  ];
  const fates = [...(adding || []), ["drop", "Train on them, and keep none"], ["keep", "Train on them, and keep them"]];
  return html`
    <div class="fields wide">
      <${NameEntry} value=${choices.name} onValue=${(name) => choose({ name })} />
      <${Choice} label="This file's rows" hint="Kept rows stay as a data set, to which a later version can add."
        options=${fates}
        fault=${!rows && "Say whether these rows join the earlier ones."} value=${rows}
        onValue=${(fate) => choose({ rows: fate })} />
    </div>
    <${Task} ...${{ choices, choose, classes }} />
    <${Method} ...${{ choices, choose, methods }} />
    <${Folded} title="Description and tags" summary=${join([choices.description, choices.tags])}>
      <${NotesFields} description=${choices.description} tags=${choices.tags} onNotes=${choose} />
    <//>`;
}
