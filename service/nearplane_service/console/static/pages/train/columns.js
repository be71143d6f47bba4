// The card in which each column is given its role, and what the service makes of that before any training.

import { count, listSome, sentence, whole } from "../../format.js";
import { legend, palette } from "../../parts/classes.js";
import { Choice, named, removable } from "../../parts/controls.js";
import { Card, answered, badge, warnings } from "../../parts/layout.js";
import { html, useMemo, useState } from "../../view.js";
import { ROLES, withTicks } from "./draft.js";

const LISTED_AT_ONCE = 300;
const FEW = 12;
const MOST_RUNS = 6;
// No column has this name, which the API reads as a range.
const FIND = "..";
const TONES = { id: "", unused: "", fault: "warn" };
const HINTS = {
  label: "Choose the column to predict. With none, rows can only be accepted or rejected, as one class.",
  group: "Rows that share its value, such as repeat scans of one sample, stay together when scored.",
  weight: "How much each row counts. 0 leaves a row out.",
};

/** Such as “1100 to 1180, moisture”, since not all of a long list is in view. */
function describeRuns(columns, isFeature) {
  const runs = [];
  columns.forEach((column, at) => {
    if (!isFeature(column)) return;
    if (at > 0 && isFeature(columns[at - 1])) runs.at(-1)[1] = column.name;
    else runs.push([column.name]);
  });
  return listSome(
    runs.map((run) => run.join(" to ")),
    MOST_RUNS,
  );
}

/** The list in which the features are ticked: one by one, by their names, or as a range. */
function Features({ columns, options, review, choices, choose }) {
  const [[filter, setFilter], [listed, setListed]] = [useState(""), useState(LISTED_AT_ONCE)];
  const [[from, setFrom], [to, setTo]] = [useState(null), useState(null)];
  const ends = [from, to].map((end) => columns.findIndex(({ name }) => name === end));
  const [first, last] = [Math.max(ends[0], 0), ends[1] < 0 ? columns.length - 1 : ends[1]];
  const unused = new Set(review.found?.unused.filter((name) => !choices.insisted.has(name)));
  const isFeature = ({ name, isOffered }) => isOffered && !unused.has(name);
  const matching = columns.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));
  const tick = (some, isTicked, before = choices) => choose(withTicks(before, some, isTicked, unused));

  function item(column) {
    const { name, bar, kind, fault, distinct, missing, isCategorical } = column;
    function onClick({ target }) {
      if (unused.has(name)) choose({ insisted: new Set(choices.insisted).add(name) });
      else tick([column], target.checked);
    }
    const holds =
      (kind === "numeric" || fault) && !isCategorical ? "numbers" : count(distinct, "category", "categories");
    const isGroup = name === review.found?.group && choices.group === undefined && !isFeature(column);
    const mark = isGroup ? "group" : (bar ?? (unused.has(name) && "unused"));
    return html`<label class="check" key=${name}>
      <input type="checkbox" checked=${isFeature(column)} disabled=${Boolean(bar)} onClick=${onClick} />
      <span class="grow">
        <bdi>${name}</bdi><small>${holds}${missing > 0 && `, ${whole(missing)} missing`}</small>
      </span>
      ${mark && badge(mark, TONES[mark] ?? "accent")}
    </label>`;
  }

  // Until the ids are known, these would sweep them along.
  const tool = (text, onClick) =>
    html`<button type="button" class="small" disabled=${review.isStale && !review.found} onClick=${onClick}>
      ${text}
    </button>`;
  const range = columns.slice(Math.min(first, last), Math.max(first, last) + 1);
  const rangeTools = () => html`
    <p class="muted">${describeRuns(columns, isFeature)}</p>
    <div class="fields">
      <${Choice} label="From column" options=${options} value=${columns[first].name} onValue=${setFrom} />
      <${Choice} label="To column" options=${options} value=${columns[last].name} onValue=${setTo} />
    </div>
    <div class="row">
      ${tool("Use only these", () => tick(range, true, withTicks(choices, columns, false, unused)))}
      ${tool("Add these", () => tick(range, true))}
      ${tool("Leave these out", () => tick(range, false))}
    </div>`;
  const search = html`<input type="search" placeholder="Find columns" aria-label="Find columns" value=${filter}
    onInput=${({ target }) => setFilter(target.value)} />`;
  const left = matching.length - listed;
  const tally = `${whole(columns.filter(isFeature).length)} of ${count(columns.length, "column")}`;
  return html`
    <div class="row apart">
      <h3>Features <span class="muted" role="status">${tally}</span></h3>
      <div class="row">
        ${columns.length > FEW && search}
        ${tool("All", () => tick(matching, true))}
        ${tool("None", () => tick(matching, false))}
      </div>
    </div>
    ${columns.length > FEW && rangeTools()}
    <div class="columns" data-option="features ignore" data-title="Features">
      ${matching.slice(0, listed).map(item)}
      ${matching.length === 0 && html`<p class="muted">No column has that in its name.</p>`}
      ${left > 0 && html`<p>${tool(`Show more (${whole(left)} left)`, () => setListed(listed + LISTED_AT_ONCE))}</p>`}
    </div>`;
}

/** What the page does other than the user would expect, as the service's warnings are. */
function surprises({ columns, lost }, choices) {
  const faulty = columns.filter(({ bar, isTicked }) => bar === "fault" && isTicked);
  return [
    ...lost.map((role) => ({ detail: `The file as read has no column “${choices[role]}”, which was the ${role}.` })),
    ...faulty.map(({ name, fault }) => ({
      detail: `“${name}” is left out: ${fault}`,
      option: /`(\w+)`/.exec(fault)?.[1] ?? "missing",
    })),
  ];
}

function describeReview(dataset, label, { classes, warnings: found }) {
  const said = new Set(dataset.warnings.filter(({ column }) => !column).map(({ detail }) => detail));
  const rows = new Map(classes.map((one) => [one.class, one.rows]));
  const tally = html`<h3>Rows by class</h3>${legend(palette([...rows.keys()]), undefined, (one) => rows.get(one))}`;
  // What no label means depends on the task, and is said beside its field.
  return [
    label !== null && tally,
    warnings(found.filter(({ code, detail }) => code !== "no_label_column" && !said.has(detail))),
  ];
}

export function ColumnsCard({ dataset, roles, review, choices, choose }) {
  const options = useMemo(() => named(dataset.columns.map(({ name }) => name)), [dataset]);
  const [orNone, toAdd] = useMemo(() => ["None", "Add a column"].map((text) => [[null, text], ...options]), [options]);
  const orFound = useMemo(() => [[FIND, "Find repeats"], ...orNone], [orNone]);
  const { columns } = roles;
  const setCategorical = (name, is) => choose({ categorical: new Map(choices.categorical).set(name, is) });

  function roleField(role) {
    const isFound = role === "group" && choices.group === undefined;
    const column = columns.find(({ name }) => name === (isFound ? review.found?.group : roles[role]));
    const fault = column?.role && column.role !== role && `The ${column.role} can't also be the ${role}.`;
    const values =
      role === "label" && column && `The column to predict. It has ${count(column.distinct, "different value")}.`;
    return html`<${Choice} label=${sentence(role)} option=${role} hint=${values || HINTS[role]}
      fault=${!isFound && fault}
      options=${role === "group" ? orFound : orNone} value=${column?.name ?? (isFound ? FIND : null)}
      onValue=${(name) => choose({ [role]: name === FIND ? undefined : name })} />`;
  }

  const chips = columns
    .filter((one) => one.isCategorical)
    .map(({ name }) => removable(name, () => setCategorical(name, false)));
  return html`<${Card} title="Columns">
    <div class="fields">
      ${ROLES.map(roleField)}
      <${Choice} label="Columns of categories" option="categorical" options=${toAdd} value=${null}
        hint="Their numbers are names, such as the codes of sites." onValue=${(name) => setCategorical(name, true)}>
        ${chips.length > 0 && html`<div class="row">${chips}</div>`}
      <//>
    </div>
    ${warnings(surprises(roles, choices))}
    <${Features} ...${{ columns, options, review, choices, choose }} />
    ${answered(review, (found) => describeReview(dataset, roles.label, found), "Checking the columns…")}
  <//>`;
}
