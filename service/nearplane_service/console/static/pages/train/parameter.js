// A field for a parameter, from its schema.

import { h } from "../../dom.js";
import { words } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { folded } from "../../parts/layout.js";
import { withCode } from "../../parts/states.js";

/** A map from some of the known names to values. */
function mapParameter(name, { propertyNames, additionalProperties }, description, given = {}) {
  const entries = propertyNames.enum.map((key) => parameter(key, additionalProperties, given[key], ""));
  const fields = entries.map(({ element }) => element);
  const element = folded(words(name), h("small.muted", {}, withCode(description)), h("div.fields", {}, fields));
  const read = () => (Object.keys(readAll(entries)).length > 0 ? readAll(entries) : undefined);
  return { name, element, read };
}

export const readAll = (parameters) =>
  Object.fromEntries(parameters.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));

/** A search takes no notice of the default in the schema. */
function whenLeftOut({ description = "", default: standard = null }) {
  if (description.endsWith("unless given.")) return "Searched";
  return standard === null ? "Default" : `Default: ${standard}`;
}

/** `read` gives undefined while the parameter is left to the service. */
export function parameter(name, schema, given, standard = whenLeftOut(schema)) {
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
