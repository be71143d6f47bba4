// The method and its parameters. The form comes from the OpenAPI document, so it has whatever the service has.

import { call } from "../../api.js";
import { fill, h } from "../../dom.js";
import { words } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { withCode } from "../../parts/states.js";

/** Each method's schema, the default method first. */
export async function loadMethods(signal) {
  const { paths } = await call("openapi.json", { signal });
  const { requestBody } = paths["/api/v1/models/{name}/train"].post;
  const { method, params } = requestBody.content["application/json"].schema.properties;
  const schemaOf = (name) => params.anyOf.find(({ title }) => title.toLowerCase() === `${name}params`);
  return new Map([method.default, ...method.enum].map((name) => [name, schemaOf(name)]));
}

/** `read` gives undefined while the parameter is left to the service. */
function parameter(name, schema, given) {
  const kind = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
  const standard = (schema.default ?? null) === null ? "Default" : `Default: ${schema.default}`;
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
  let parameters = [];

  const params = () =>
    Object.fromEntries(parameters.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));

  function summarise() {
    fill(summary, [method.value, ...Object.entries(params()).map(([name, value]) => `${name} ${value}`)].join(", "));
  }

  function draw(given) {
    const { description, properties } = methods.get(method.value);
    // What every method has matters least, and goes last.
    const isShared = (name) =>
      [...methods.values()].every(
        (schema) => JSON.stringify(schema.properties[name]) === JSON.stringify(properties[name]),
      );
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
    values: () => ({ method: method.value, params: params(), seed: Number(seed.value) }),
    /** Without a preset, the defaults. */
    set(preset) {
      method.value = preset?.method ?? method.options[0].value;
      draw(preset?.params ?? {});
    },
  };
}
