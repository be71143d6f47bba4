// The steps of a preprocessing chain, in order. Their settings come from the OpenAPI document.

import { fill, h } from "../../dom.js";
import { describeRanges } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { withCode } from "../../parts/states.js";
import { parameter, readAll } from "./parameter.js";

const RANGE = /^\s*(-?\d+(?:\.\d+)?)\s*(?:\.\.|to|[-–])\s*(-?\d+(?:\.\d+)?)\s*$/;
const RANGES_HINT = "Write ranges as 1100..1350, 1600..1850. Or drag across the first plot.";

function rangesParameter(given = []) {
  const input = h("input", { required: true, value: describeRanges(given), oninput: check });
  const matches = () => input.value.match(/[^,;\s][^,;]*/g)?.map((text) => RANGE.exec(text)) ?? [];
  const read = () => matches().flatMap((match) => (match ? [match.slice(1).map(Number)] : []));
  function check() {
    input.setCustomValidity(matches().every(Boolean) ? "" : RANGES_HINT);
  }
  function add(range) {
    input.value = describeRanges([...read(), range]);
    check();
  }
  return { name: "ranges", element: field("Ranges", input, RANGES_HINT), read, add };
}

export function chainEditor({ items, maxItems }, start, onChange) {
  const kinds = new Map(items.oneOf.map((schema) => [schema.properties.step.const, schema]));
  const list = h("ol.chain", { onchange: onChange });
  const adder = select([...kinds.keys()].map((name) => [name, name]), "snv", { "aria-label": "Step to add" });
  const add = h("button", { type: "button", onclick: () => arrange([...steps, newStep(adder.value)]) }, "Add step");
  let steps = start.map((given) => newStep(given.step, given));
  draw();

  function draw() {
    fill(
      list,
      steps.map(({ element }) => element),
    );
    add.disabled = steps.length >= maxItems;
  }

  function arrange(arranged) {
    const focused = document.activeElement;
    steps = arranged;
    draw();
    (focused.isConnected ? focused : add).focus({ preventScroll: true });
    onChange();
  }

  function newStep(name, given = {}) {
    const { description, properties } = kinds.get(name);
    const settings = Object.entries(properties)
      .filter(([key]) => key !== "step")
      .map(([key, schema]) => (key === "ranges" ? rangesParameter(given.ranges) : parameter(key, schema, given[key])));
    const others = () => steps.filter((one) => one !== step);
    const moved = (by) => others().toSpliced(Math.max(0, steps.indexOf(step) + by), 0, step);
    const tool = (text, arranged) => {
      const onclick = () => arrange(arranged());
      return h("button.small.quiet", { type: "button", "aria-label": `${text}: ${name}`, onclick }, text);
    };
    const tools = [tool("Earlier", () => moved(-1)), tool("Later", () => moved(1)), tool("Remove", others)];
    const title = h("p", {}, h("b", {}, name), " ", h("span.muted", {}, withCode(description)));
    const fields = settings.map(({ element }) => element);
    const element = h(
      "li",
      {},
      h("div.row.apart", {}, title, h("div.row.tight", {}, tools)),
      fields.length > 0 && h(name === "cut" ? "div.fields.wide" : "div.fields.narrow", {}, fields),
    );
    const step = { name, settings, element };
    return step;
  }

  const firstCut = () => steps.find(({ name }) => name === "cut");
  return {
    element: [list, h("div.row", {}, adder, add)],
    read: () => steps.map(({ name, settings }) => ({ step: name, ...readAll(settings) })),
    /** What is wrong with a field, if anything. */
    fault: () => list.querySelector(":invalid"),
    ranges: () => firstCut()?.settings[0].read(),
    /** To the first cut, or to a new one at the start. */
    keep(range) {
      const cut = firstCut() ?? newStep("cut");
      cut.settings[0].add(range);
      arrange(steps.includes(cut) ? steps : [cut, ...steps]);
    },
  };
}
