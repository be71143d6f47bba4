// The method and its parameters. The form comes from the OpenAPI document, so it has whatever the service has.

import { call } from "../../api.js";
import { fill, h } from "../../dom.js";
import { setting, words } from "../../format.js";
import { HOLDS_ROWS } from "../../parts/blend.js";
import { field, select } from "../../parts/controls.js";
import { folded } from "../../parts/layout.js";
import { withCode } from "../../parts/states.js";

/** Each method's schema, with blend first, to be preselected, and then the service's default. */
export async function loadMethods(signal) {
  const { paths } = await call("openapi.json", { signal });
  const { requestBody } = paths["/api/v1/models/{name}/train"].post;
  const { method, params } = requestBody.content["application/json"].schema.properties;
  const schemaOf = (name) => params.anyOf.find(({ title }) => title.toLowerCase() === `${name}params`);
  return new Map(["blend", method.default, ...method.enum].map((name) => [name, schemaOf(name)]));
}

/** A map from some of the known names to values. */
function mapParameter(name, { propertyNames, additionalProperties }, description, given = {}) {
  const entries = propertyNames.enum.map((key) => parameter(key, additionalProperties, given[key], ""));
  const fields = entries.map(({ element }) => element);
  const element = folded(words(name), h("small.muted", {}, withCode(description)), h("div.fields", {}, fields));
  element.addEventListener("invalid", () => (element.open = true), true);
  const read = () => (Object.keys(readAll(entries)).length > 0 ? readAll(entries) : undefined);
  return { name, element, read };
}

const readAll = (parameters) =>
  Object.fromEntries(parameters.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));

/** A search takes no notice of the default in the schema. */
function whenLeftOut({ description = "", default: standard = null }) {
  if (description.endsWith("unless given.")) return "Searched";
  return standard === null ? "Default" : `Default: ${standard}`;
}

/** `read` gives undefined while the parameter is left to the service. */
function parameter(name, schema, given, standard = whenLeftOut(schema)) {
  const kind = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
  if (kind.type === "object") return mapParameter(name, kind, schema.description, given);
  const choices =
    kind.type === "boolean" ? [true, false] : (kind.enum ?? (kind.const === undefined ? null : [kind.const]));
  let [control, parse] = [h("input", { placeholder: standard, value: given }), String];
  if (choices) {
    control = select([["", standard], ...choices.map((choice, at) => [at, String(choice)])], choices.indexOf(given));
    parse = (at) => choices[at];
  } else if (kind.type === "integer" || kind.type === "number") {
    const bounds = {
      min: kind.minimum ?? kind.exclusiveMinimum,
      max: kind.maximum,
      step: kind.type === "integer" ? 1 : "any",
    };
    control = h("input", { type: "number", placeholder: standard, value: given, ...bounds });
    parse = Number;
  }
  return {
    name,
    element: field(words(name), control, schema.description && withCode(schema.description)),
    read: () => (control.value === "" ? undefined : parse(control.value)),
  };
}

export function methodChooser(methods) {
  const method = select(
    [...methods.keys()].map((name) => [name, name]),
    null,
    { onchange: () => draw({}) },
  );
  const seed = h("input", { type: "number", min: 0, max: 2 ** 32 - 1, placeholder: "Default: 0" });
  const [about, grid, summary] = [h("span"), h("div.fields"), h("span.muted")];
  const caution = h("p.notice", {}, `${HOLDS_ROWS} The method `, h("code", {}, "auto"), " holds none.");
  let parameters = [];

  function summarise() {
    const given = Object.entries(readAll(parameters)).map(([name, value]) => `${name} ${setting(value)}`);
    fill(summary, [method.value, ...given].join(", "));
    caution.hidden = method.value !== "blend";
  }

  function draw(given) {
    const { description, properties } = methods.get(method.value);
    // What every method has matters least, and goes last.
    const shape = (schema) => JSON.stringify({ ...schema, description: null });
    const isShared = (name) =>
      [...methods.values()].every((schema) => shape(schema.properties[name]) === shape(properties[name]));
    const names = Object.keys(properties).sort((first, second) => isShared(first) - isShared(second));
    parameters = names.map((name) => parameter(name, properties[name], given[name]));
    fill(about, withCode(description));
    fill(
      grid,
      parameters.map(({ element }) => element),
    );
    summarise();
  }

  draw({});
  const head = h(
    "div.fields.wide",
    {},
    field("Method", method, about),
    field("Seed", seed, "The same data and seed give the same model."),
  );
  return {
    element: h("div.stack", { oninput: summarise }, head, grid),
    summary,
    caution,
    values: () => ({ method: method.value, params: readAll(parameters), seed: Number(seed.value) }),
    /** Without a preset, the defaults. */
    set(preset) {
      method.value = preset?.method ?? method.options[0].value;
      draw(preset?.params ?? {});
    },
  };
}
