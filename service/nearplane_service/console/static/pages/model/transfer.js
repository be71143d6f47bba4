// Calibration transfer: the form that makes a version for a second instrument, and how well that worked.

import { call, route } from "../../api.js";
import { count, fixed, modelLink, percent } from "../../format.js";
import { Entry, Form } from "../../parts/controls.js";
import { FileField, OptionFields, asForm } from "../../parts/files.js";
import { Card, answered, facts, isolated, notice, placeholder } from "../../parts/layout.js";
import { NameEntry, startJob } from "../../parts/releases.js";
import { axisTitle, literal, plot } from "../../plots/plot.js";
import { html, useAnswer, useKept } from "../../view.js";

export function TransferTab({ name, version: { version } }) {
  const blank = { reference_file: null, file: null, match: "", into: `${name.slice(0, 62)}-2`, texts: {} };
  const [{ texts, ...form }, update] = useKept(`${name} transfer`, blank);

  const submit = (query) =>
    call(route("models", name, "transfer"), { form: { ...form, ...asForm(texts) }, query: { version, ...query } });
  const held = { isHeld: true, about: "The new version is held, so that the first instrument's callers keep theirs." };
  const start = () => startJob(form.into, submit, { verb: "Transfer", ...(form.into === name && held) });

  // How one file was read says nothing about another.
  const scans = (label, field) =>
    html`<${FileField} label=${label} option=${field} code files=${form[field]} isQuiet
      fault=${!form[field] && "Choose this instrument's scans."}
      onFiles=${(files) => update({ [field]: files, texts: form[field] ? {} : texts })} />`;
  const text =
    `Scan about a dozen samples on both instruments, and version ${version} is adapted to the second one's spectra. ` +
    "The samples need no labels. Each side is a table, a folder or a zip.";
  return html`<${Card} title="Transfer to a second instrument" text=${text}>
    <${Form} task=${start}>
      <div class="halves">
        ${scans("Scans from this model's instrument", "reference_file")}
        ${scans("The same samples on the second instrument", "file")}
        <${Entry} label="Column that pairs them" option="match" code placeholder="Work it out" value=${form.match}
          hint="By default the files' names, an id, or else the rows' order." onValue=${(match) => update({ match })} />
        <${NameEntry} label="Model for the second instrument" option="into" value=${form.into}
          onValue=${(into) => update({ into })} />
      </div>
      <${OptionFields} texts=${texts} onTexts=${(changed) => update({ texts: changed })} />
      <div class="row"><button class="primary">Transfer</button></div>
    <//>
  <//>`;
}

/** Each pair's reference, under its `side`: the second instrument's scan `before` or `after` the correction. */
function pairsPlot({ x, new_x: ownX, items }, side, reading) {
  const line = (key, name, color) => (item, at) => ({
    x: key === "before" ? ownX : x,
    y: item[key],
    name,
    legendgroup: key,
    showlegend: at === 0,
    mode: "lines",
    line: { color, width: 1 },
    opacity: 0.7,
    hovertext: literal(item.id) + (item.agrees ? "" : ", whose answers still differ"),
    hoverinfo: "x+y+text",
  });
  const figure = plot(`Spectra ${side} the correction`, 300, (colors) => ({
    showlegend: true,
    traces: [
      ...items.map(line("reference", "First instrument", colors.accent)),
      ...items.map(line(side, "Second instrument", "#e8862a")),
    ],
    xaxis: { title: axisTitle(reading) },
    yaxis: { title: literal(reading?.y_unit ?? "Value") },
  }));
  const heading = side === "before" ? "As scanned" : "Corrected, by a fit without that pair";
  return html`<div><h3>${heading}</h3>${figure}</div>`;
}

export function TransferCard({ name, version }) {
  const { source, pairs, match, correction, hardened, agreement, widening } = version.transfer;
  const ask = (signal) => version.job && call(route("jobs", version.job, "result"), { signal, isOptional: true });
  const spectra = useAnswer(ask, []);
  const isGone = spectra.value === null || [404, 410].includes(spectra.error?.status);
  const draw = (drawn) =>
    html`<div class="halves">${["before", "after"].map((side) => pairsPlot(drawn, side, version.reading))}</div>`;
  const origin = modelLink(source.model, "overview", source.version);
  const test = html`<a href=${modelLink(name, "versions")}>test it on labelled spectra</a>`;
  const text = "Agreement is the share of held-out pairs that get the same class and verdict on both instruments.";
  return html`<${Card} title="Transfer" text=${text}>
    ${notice(html`Agreement is no accuracy, and this version has no scores. Before you rely on it, ${test}.`, "warn")}
    ${facts([
      ["Agreement", html`<b>${percent(agreement.after)}</b>, and ${percent(agreement.before)} with no correction`],
      ["Source", html`<a href=${origin}>${source.model}, version ${source.version}</a>`],
      ["Samples", [count(pairs, "pair"), ", matched by ", isolated(match ?? "their order")]],
      ["Correction", correction + (hardened ? ", and trained again on the kept rows" : "")],
      ["Novelty limit", `${fixed(widening, 1)} times as wide as the source's`],
    ])}
    ${isGone ? placeholder("The pairs' spectra are no longer kept.") : answered(spectra, draw)}
  <//>`;
}
