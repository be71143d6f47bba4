// The method and its parameters. The form comes from the OpenAPI document, so it has whatever the service has.

import { call } from "../../api.js";
import { fill, h } from "../../dom.js";
import { setting } from "../../format.js";
import { HOLDS_ROWS } from "../../parts/blend.js";
import { field, select } from "../../parts/controls.js";
import { folded } from "../../parts/layout.js";
import { withCode } from "../../parts/states.js";
import { parameter, readAll } from "./parameter.js";

// These have places of their own on the page.
const APART = ["preprocess", "target", "class_weight"];

/** Each method's schema, with blend first, to be preselected, and then the service's default. */
export async function loadMethods(signal) {
  const { paths } = await call("openapi.json", { signal });
  const { requestBody } = paths["/api/v1/models/{name}/train"].post;
  const { method, params } = requestBody.content["application/json"].schema.properties;
  const schemaOf = (name) =>
    params.anyOf.find(({ title }) => title.toLowerCase() === `${name.replaceAll("_", "")}params`);
  return new Map(["blend", method.default, ...method.enum].map((name) => [name, schemaOf(name)]));
}

/** `start` may have a `method`, its `params` and a `seed`. */
export function methodChooser(methods, start, onChange) {
  const method = select(
    [...methods.keys()].map((name) => [name, name]),
    start.method,
    { onchange: () => draw({}) },
  );
  const seed = h("input", { type: "number", min: 0, max: 2 ** 32 - 1, placeholder: "Default: 0", value: start.seed || null });
  const [about, grid, summary] = [h("span"), h("div.fields"), h("span.muted")];
  const caution = h("p.notice", {}, `${HOLDS_ROWS} The method `, h("code", {}, "auto"), " holds none.");
  let parameters = [];

  function summarise() {
    const given = Object.entries(readAll(parameters)).map(([name, value]) => `${name} ${setting(value)}`);
    fill(summary, [method.value, ...given, ...(seed.value ? [`seed ${seed.value}`] : [])].join(", "));
    caution.hidden = method.value !== "blend";
  }

  function draw(given) {
    const { description, properties } = methods.get(method.value);
    // What every method has matters least, and goes last.
    const shape = (schema) => JSON.stringify({ ...schema, description: null });
    const isShared = (name) =>
      [...methods.values()].every((schema) => shape(schema.properties[name]) === shape(properties[name]));
    const names = Object.keys(properties)
      .filter((name) => !APART.includes(name))
      .sort((first, second) => isShared(first) - isShared(second));
    parameters = names.map((name) => parameter(name, properties[name], given[name]));
    fill(about, withCode(description));
    fill(
      grid,
      parameters.map(({ element }) => element),
    );
    summarise();
    onChange(method.value);
  }

  draw(start.params ?? {});
  const head = h(
    "div.fields.wide",
    {},
    field("Method", method, about),
    field("Seed", seed, "The same data and seed give the same model."),
  );
  const details = folded(["Method and parameters ", summary], h("div.stack", { oninput: summarise }, head, grid));
  return {
    element: [details, caution],
    values: () => ({ method: method.value, params: readAll(parameters), seed: Number(seed.value) }),
    choose(name) {
      method.value = name;
      draw({});
    },
  };
}
