// The policy that decides a version's verdicts: what each would cost and gain, and the rows against its limit.

import { count, number } from "../../format.js";
import { Button, Segments, ask, named } from "../../parts/controls.js";
import { Card, Table, answered, notice, placeholder, toast } from "../../parts/layout.js";
import { annotate, isSame, say } from "../../parts/releases.js";
import { VERDICT_TONES, isOneClass, shareColumns } from "../../parts/scores.js";
import { literal, plot } from "../../plots/plot.js";
import { html, useAnswer, useStateFor } from "../../view.js";

const SHARES = {
  accepted: "Good rows accepted",
  unclear: "Unclear",
  rejected: "Good rows rejected",
  right_when_accepted: "Right when accepted",
  strangers_rejected: "Other material rejected",
  true_claims_accepted: "True claims accepted",
  false_claims_accepted: "False claims accepted",
};
const ARC = Array.from({ length: 61 }, (_, step) => (step * Math.PI) / 120);
const MOST_REACH = 6;
const [WITHIN, BEYOND] = ["Within the limit", "Beyond it"];
const [OWN, OTHER] = ["Own rows", "Other material"];
const TONES = { ...VERDICT_TONES, [WITHIN]: "accent", [BEYOND]: "bad", [OWN]: "accent", [OTHER]: "warn" };
const SYMBOLS = { warn: "diamond", bad: "x" };

export const describePolicy = (version, { alpha, min_probability: least }) =>
  `alpha ${alpha}${isOneClass(version) ? "" : ` and a minimum probability of ${least}`}`;

/** A sentence for a verdict whose alpha is finer than the version's samples can show. */
export function tooFewFor(version, alpha) {
  const samples = version.metrics.cross_validation?.samples ?? version.transfer?.pairs;
  return (
    samples < 1 / alpha &&
    `Only ${count(samples, "sample")} stand behind this, too few to confirm an alpha of ${alpha}.`
  );
}

/** Whether its held-out rows were recorded against its limit. An import brings no rows. */
export const hasAcceptance = ({ job, metrics }) => Boolean(job && metrics.cross_validation?.policies);

export const useAcceptance = (version, fetchPart) =>
  useAnswer((signal) => hasAcceptance(version) && fetchPart("acceptance", signal), [version.policy.alpha]);

/**
 * Rows are {name, along, across}, and are marked by their `mark` if they have one, or else by the limit.
 * One that lies very far out is drawn at the edge, to keep the limit in view.
 */
export function acceptancePlot(rows, limit) {
  if (limit === null) return placeholder("At this alpha there is no limit.");
  // Each axis has its own scale, since spectra lie much less far along the flats than from them.
  const farthest = (side, least) => rows.reduce((most, row) => Math.max(most, row[side]), least);
  const reaches = [farthest("along", limit / 10), farthest("across", limit)];
  const [wide, high] = reaches.map((reach) => 1.08 * Math.min(reach, MOST_REACH * limit));
  const sideOf = ({ along, across }) => (Math.hypot(along, across) < limit ? WITHIN : BEYOND);
  const marked = Map.groupBy(rows, (row) => row.mark ?? sideOf(row));
  // In this order, a row that passed never hides one that did not.
  const marks = Object.keys(TONES).filter((name) => marked.has(name));
  const trace = (name, some, colors) => ({
    name,
    x: some.map(({ along }) => Math.min(along, wide)),
    y: some.map(({ across }) => Math.min(across, high)),
    hovertext: some.map((row) => `${literal(row.name)}<br>${number(row.along)}, ${number(row.across)}`),
    hoverinfo: "text",
    mode: "markers",
    marker: { color: colors[TONES[name]], symbol: SYMBOLS[TONES[name]], size: 7, opacity: 0.75 },
    cliponaxis: false,
  });
  const [x, y] = [Math.cos, Math.sin].map((side) => ARC.map((angle) => limit * side(angle)));
  return plot("Rows against the limit", 380, (colors) => ({
    showlegend: true,
    traces: [
      ...marks.map((name) => trace(name, marked.get(name), colors)),
      { name: "Limit", x, y, mode: "lines", line: { color: colors.text, width: 1.5, dash: "dash" }, hoverinfo: "skip" },
    ],
    xaxis: { title: "Distance along the flats", range: [0, wide] },
    yaxis: { title: "Distance from the flats", range: [0, high] },
  }));
}

/** A version from before policies has, at most, what each alpha did under `one_class`. */
function measuredPolicies({ metrics: { cross_validation: scores }, policy }) {
  const asPolicy = ({ alpha, sensitivity, specificity }) => ({
    ...policy,
    alpha,
    accepted: sensitivity,
    strangers_rejected: specificity,
  });
  return scores?.policies ?? scores?.levels?.map(asPolicy) ?? [];
}

export function PolicyCard({ name, version, state, fetchPart }) {
  const [chosen, setChosen] = useStateFor(version.policy, [JSON.stringify(version.policy)]);
  const acceptance = useAcceptance(version, fetchPart);
  const policies = measuredPolicies(version);

  async function keep() {
    const body = say(
      `Version ${version.version} will decide by ${describePolicy(version, chosen)}.`,
      version.version === state.served && "It is served, so its callers' verdicts change at once.",
    );
    if (!(await ask(`Change the policy of ${name}?`, body, "Change"))) return;
    await annotate(version, { policy: chosen });
    toast("The policy is changed.");
  }

  function choice(label, key, usual) {
    const offered = policies.length > 0 ? policies.map((one) => one[key]) : usual;
    const values = [...new Set([...offered, version.policy[key]])].sort();
    return html`<div class="row">
      <span class="muted">${label}</span>
      <${Segments} label=${label} options=${named(values)} value=${chosen[key]}
        onValue=${(value) => setChosen({ ...chosen, [key]: value })} />
    </div>`;
  }

  function drawRows({ items, limit, limits }) {
    // Their verdicts are those of the version's policy, which may not be the chosen one.
    const mark = ({ label }) => (isOneClass(version) ? (label === version.classes[0] ? OWN : OTHER) : null);
    const nameOf = ({ id, row, label }) => `${id ?? `Data row ${row}`}, ${label}`;
    const rows = items.map((one) => ({ ...one, mark: mark(one), name: nameOf(one) }));
    return acceptancePlot(rows, limits.find(({ alpha }) => alpha === chosen.alpha)?.limit ?? limit);
  }

  const shown = policies.filter((one) => isOneClass(version) || one.min_probability === chosen.min_probability);
  const { unclear, right_when_accepted: right, ...ofOneClass } = SHARES;
  const columns = [
    { title: "Alpha", cell: ({ alpha }) => alpha },
    ...shareColumns(isOneClass(version) ? ofOneClass : SHARES, shown),
  ];
  const costs = html`<${Table} label="What each alpha costs and gains" columns=${columns} items=${shown} look="wrapping"
    isMarked=${({ alpha }) => alpha === chosen.alpha} />`;
  const text =
    `Verdicts are decided by ${describePolicy(version, version.policy)}. ` +
    "A higher alpha rejects more good rows, and more bad ones. " +
    (shown.length > 0 ? "The figures are of held-out rows." : "How many was not measured for this version.");
  const caution = tooFewFor(version, chosen.alpha);
  return html`<${Card} title="Policy" text=${text}>
    <div class="row loose">
      ${choice("Alpha", "alpha", [0.01, 0.05, 0.1])}
      ${!isOneClass(version) && choice("Minimum probability", "min_probability", [0.5, 0.8, 0.9])}
      ${!isSame(chosen, version.policy) && html`<${Button} class="primary" task=${keep}>Keep this policy<//>`}
    </div>
    ${shown.length > 0 && costs}
    ${caution && notice(caution, "warn")}
    ${hasAcceptance(version) && answered(acceptance, drawRows)}
  <//>`;
}
