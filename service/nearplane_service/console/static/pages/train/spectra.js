// The spectra by class, before and after a chain that is built here and applied by the service.

import { fill, h } from "../../dom.js";
import { count, setting } from "../../format.js";
import { legend, palette } from "../../parts/classes.js";
import { folded } from "../../parts/layout.js";
import { failed, loading } from "../../parts/states.js";
import { spectraPlot } from "../../plots/spectra.js";
import { chainEditor } from "./chain.js";
import { isPlace } from "./columns/roles.js";

const FEWEST_COLUMNS = 8;

/** `start` is the chain to begin with, and `look(chain, signal)` asks the service. */
export function spectraCard(schema, start, look) {
  const chain = chainEditor(schema, start, refresh);
  const [key, first, second, summary] = [h("div"), h("div"), h("div"), h("span.muted")];
  const before = spectraPlot("Spectra as read", () => ({ ...seen.before, ranges: chain.ranges() }), keep);
  const after = spectraPlot("Spectra after the chain", () => seen.after);
  const pane = (title, content) => h("div", {}, h("h3", {}, title), content);
  const panes = h("div.halves", {}, pane("As read", first), pane("After the chain", second));
  const details = folded(["Spectra and preprocessing ", summary], key, panes, chain.element);
  const element = h("section.card", { "aria-label": "Spectra" }, details);
  let [seen, attempt, hasData] = [{}, new AbortController(), false];

  /** The ends move to the nearest columns, which makes them short to write. */
  function keep(range) {
    const nearest = (end) =>
      seen.before.curves.axis.reduce((best, place) => (Math.abs(place - end) < Math.abs(best - end) ? place : best));
    chain.keep(range.map(nearest).sort((low, high) => low - high));
    before.redraw();
  }

  function show(side, place, figure, answer) {
    seen[side] = { curves: answer[side], labels: answer.labels, classes: palette(answer.classes) };
    if (figure.parentNode !== place) fill(place, figure);
    figure.redraw();
  }

  async function refresh() {
    attempt.abort();
    fill(summary, chain.read().length > 0 && setting(chain.read()));
    if (!hasData || element.hidden || !details.open) return;
    const { signal } = (attempt = new AbortController());
    const [fault, steps] = [chain.fault(), chain.read()];
    const note = (text) => h("p.placeholder", {}, text);
    let instead = fault
      ? note(`${fault.labels[0].textContent}: ${fault.validationMessage}`)
      : steps.length === 0 && note("Add a step, or drag across the plot to keep a range.");
    second.ariaBusy = "true";
    try {
      // The spectra as read are still shown beside a chain that can't apply.
      const answer = await look(fault ? [] : steps, signal).catch((error) => {
        if (error.status !== 422 || steps.length === 0) throw error;
        instead = failed(error);
        return look([], signal);
      });
      signal.throwIfAborted();
      show("before", first, before, answer);
      if (instead) fill(second, instead);
      else show("after", second, after, answer);
      const size = h("small.muted", {}, `A sample of ${count(answer.labels.length, "row")}.`);
      fill(key, h("div.row.apart", {}, legend(seen.before.classes), size));
    } catch (error) {
      if (signal.aborted) return;
      [key, second].forEach((place) => fill(place));
      fill(first, failed(error));
    }
    second.ariaBusy = null;
  }

  details.addEventListener("toggle", refresh);
  return {
    element,
    refresh,
    /** It unfolds where the names look like an axis. While there is a chain, it is never hidden. */
    offer(dataset) {
      attempt.abort();
      hasData = dataset !== null;
      if (!hasData) return;
      const numeric = dataset.columns.filter(({ kind }) => kind === "numeric");
      element.hidden = numeric.length < FEWEST_COLUMNS && chain.read().length === 0;
      details.open = !element.hidden && 2 * numeric.filter(isPlace).length > numeric.length;
      [key, second].forEach((place) => fill(place));
      fill(first, loading());
    },
    values: () => (chain.read().length > 0 ? { preprocess: chain.read() } : {}),
  };
}
