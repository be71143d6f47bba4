// The spectra by class, before and after a chain of steps that is built here and applied by the service.

import { count, describeRanges, setting } from "../../format.js";
import { legend, palette } from "../../parts/classes.js";
import { Entry, Select, named } from "../../parts/controls.js";
import { Folded, answered, failure, placeholder, withCode } from "../../parts/layout.js";
import { axisTitle, literal, plot } from "../../plots/plot.js";
import { html, useAnswer, useState } from "../../view.js";
import { isPlace } from "./draft.js";
import { parameterFields } from "./method.js";

const FEWEST_COLUMNS = 8;
const RANGE = /^\s*(-?\d+(?:\.\d+)?)\s*(?:\.\.|to|[-–])\s*(-?\d+(?:\.\d+)?)\s*$/;
const RANGES_HINT = "Write ranges as 1100..1350, 1600..1850. Or drag across the first plot.";

/** Null unless the text is one or more ranges. */
function parseRanges(text) {
  const matches = text.match(/[^,;\s][^,;]*/g)?.map((part) => RANGE.exec(part));
  return matches?.every(Boolean) ? matches.map((match) => match.slice(1).map(Number)) : null;
}

function Chain({ schema: { items, maxItems }, chain, onChain }) {
  const kinds = new Map(items.oneOf.map((schema) => [schema.properties.step.const, schema]));
  const [added, setAdded] = useState("snv");

  function item(step, at) {
    const { description, properties } = kinds.get(step.step);
    const { step: _, ranges, ...settings } = properties;
    const others = chain.toSpliced(at, 1);
    const change = (changed) => onChain(chain.with(at, changed));
    const tool = (text, arranged) =>
      html`<button type="button" class="small quiet" aria-label="${text}: ${step.step}"
        onClick=${() => onChain(arranged)}>
        ${text}
      </button>`;
    const rangesField = html`<${Entry} label="Ranges" hint=${RANGES_HINT}
      rule=${(text) => !parseRanges(text) && RANGES_HINT}
      value=${describeRanges(step.ranges ?? [])}
      onDone=${(text) => parseRanges(text) && change({ ...step, ranges: parseRanges(text) })} />`;
    const fields = ranges ? [rangesField] : parameterFields(settings, step, change);
    return html`<li key="${at} ${step.step}">
      <div class="row apart">
        <p class="grow"><b>${step.step}</b> <span class="muted">${withCode(description)}</span></p>
        <div class="row">
          ${tool("Earlier", others.toSpliced(Math.max(0, at - 1), 0, step))}
          ${tool("Later", others.toSpliced(at + 1, 0, step))}
          ${tool("Remove", others)}
        </div>
      </div>
      ${fields.length > 0 && html`<div class="fields ${ranges ? "wide" : "narrow"}">${fields}</div>`}
    </li>`;
  }

  return html`
    ${chain.length > 0 && html`<ol class="stack">${chain.map(item)}</ol>`}
    <div class="row">
      <${Select} aria-label="Step to add" options=${named([...kinds.keys()])} value=${added} onValue=${setAdded} />
      <button type="button" disabled=${chain.length >= maxItems} onClick=${() => onChain([...chain, { step: added }])}>
        Add step
      </button>
    </div>`;
}

/** The `ranges` are shaded, and `onRange` is told of a drag. */
function spectraPlot(
  label,
  { axis, bounds, rows },
  { labels, classes: all },
  { reading, title, ranges = [], onRange },
) {
  function describe(colors) {
    const classes = palette(all);
    // A null breaks the line between two segments.
    const broken = (values) => bounds.slice(1).flatMap((stop, at) => [...values.slice(bounds[at], stop), null]);
    const x = broken(axis ?? rows[0].map((_, at) => at + 1));
    const places = x.filter((place) => place !== null).sort((first, second) => first - second);
    const trace = (row, at) => ({
      x,
      y: broken(row),
      mode: "lines",
      line: { color: classes.color(labels[at]), width: 1 },
      opacity: 0.7,
      text: literal(labels[at]),
      hoverinfo: "x+y+text",
    });
    const shade = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", opacity: 0.14, line: { width: 0 } };
    return {
      traces: rows.map(trace),
      xaxis: { title: axis ? axisTitle(reading) : "Column", range: [places[0], places.at(-1)] },
      yaxis: { title },
      shapes: ranges.map(([x0, x1]) => ({ ...shade, x0, x1, fillcolor: colors.accent })),
      ...(onRange && axis && { dragmode: "select", selectdirection: "h", selections: [] }),
    };
  }
  return plot(label, 300, describe, { inputs: [rows, String(ranges)], onSelect: ({ x }) => onRange(x) });
}

/**
 * `look(chain, signal)` asks the service, for the columns that were `asked`.
 * It unfolds where the names are an axis.
 */
export function SpectraCard({ dataset: { id, columns, reading }, schema, look, asked, chain, onChain }) {
  const numeric = columns.filter(({ kind }) => kind === "numeric");
  const isOffered = numeric.length >= FEWEST_COLUMNS || chain.length > 0;
  const [isOpen, setOpen] = useState(2 * numeric.filter(isPlace).length > numeric.length);
  const cut = chain.find(({ step }) => step === "cut");
  const steps = chain.filter(({ step, ranges }) => step !== "cut" || ranges);

  /** The spectra as read are still shown beside a chain that can't apply. */
  async function ask(signal) {
    if (!isOffered || !isOpen) return undefined;
    return look(steps, signal).catch(async (fault) => {
      if (fault.status !== 422 || steps.length === 0) throw fault;
      return { ...(await look([], signal)), fault };
    });
  }

  function draw(seen) {
    /** It goes to the first cut, or to a new one at the start. The ends move to the nearest columns. */
    function onRange(ends) {
      const nearest = (end) =>
        seen.before.axis.reduce((best, place) => (Math.abs(place - end) < Math.abs(best - end) ? place : best));
      const longer = {
        step: "cut",
        ranges: [...(cut?.ranges ?? []), ends.map(nearest).sort((low, high) => low - high)],
      };
      onChain(cut ? chain.with(chain.indexOf(cut), longer) : [longer, ...chain]);
    }
    const title = literal(reading.y_unit ?? "Value");
    const before = spectraPlot("Spectra as read", seen.before, seen, { reading, title, ranges: cut?.ranges, onRange });
    const after = spectraPlot("Spectra after the chain", seen.after, seen, { reading, title: "Value after the chain" });
    const hint = placeholder("Add a step, or drag across the plot to keep a range.");
    return html`
      <div class="row apart">
        ${legend(palette(seen.classes))}<small>A sample of ${count(seen.labels.length, "row")}.</small>
      </div>
      <div class="halves">
        <div><h3>As read</h3>${before}</div>
        <div><h3>After the chain</h3>${seen.fault ? failure(seen.fault) : steps.length > 0 ? after : hint}</div>
      </div>`;
  }

  const spectra = useAnswer(ask, [id, asked, JSON.stringify(steps), isOffered && isOpen], 150);
  if (!isOffered) return null;
  return html`<section class="card" aria-label="Spectra">
    <${Folded} title="Spectra and preprocessing" summary=${chain.length > 0 && setting(chain)} open=${isOpen}
      onToggle=${({ currentTarget }) => setOpen(currentTarget.open)}>
      ${answered(spectra, draw)}
      <${Chain} ...${{ schema, chain, onChain }} />
    <//>
  </section>`;
}
