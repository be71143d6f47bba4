// What the service makes of the chosen columns, before any training: the classes, and what is wrong or doubtful.

import { call, route } from "../../../api.js";
import { h } from "../../../dom.js";
import { count, whole } from "../../../format.js";
import { palette } from "../../../parts/classes.js";
import { slot, warnings } from "../../../parts/states.js";

const MOST_SHOWN = 20;

function tally(classes) {
  const colours = palette(classes.map((one) => one.class));
  const entry = (one) => h("span", {}, colours.chip(one.class), " ", h("span.muted", {}, whole(one.rows)));
  const rest = classes.length - MOST_SHOWN;
  return [
    h("h3", {}, "Rows by class"),
    h("div.legend", {}, classes.slice(0, MOST_SHOWN).map(entry), rest > 0 && `and ${count(rest, "more class", "more classes")}`),
  ];
}

/** `onClasses` is told of the labels, which are none where the choices give none, and `onFound` of a whole review. */
export function reviewer(signal, onClasses, onFound) {
  const { element, load, clear } = slot(signal);

  function check(dataset, json, query) {
    const said = new Set(dataset.warnings.filter(({ column }) => !column).map(({ detail }) => detail));
    async function make(signal) {
      const found = await call(route("datasets", dataset.id, "review"), { json, query, signal }).catch((error) => {
        if (!signal.aborted) onClasses([]);
        throw error;
      });
      signal.throwIfAborted();
      onFound(found);
      const classes = json.label === null ? [] : found.classes;
      onClasses(classes.map((one) => String(one.class)));
      // What no label means depends on the task, and is said beside its field.
      const news = found.warnings.filter(({ code, detail }) => code !== "no_label_column" && !said.has(detail));
      return [classes.length > 0 && tally(classes), warnings(news)];
    }
    return load(make, "Checking the columns…");
  }

  return { element, check, clear };
}
