// How well a version does, how it came about, and what its owner says of it.

import { count, jobLink, listSome, moment, parseTags, percent, setting, words } from "../../format.js";
import { Form } from "../../parts/controls.js";
import {
  Card,
  Folded,
  Table,
  answered,
  badge,
  facts,
  isolated,
  notice,
  placeholder,
  warnings,
} from "../../parts/layout.js";
import { NotesFields, annotate } from "../../parts/releases.js";
import { isBlend, isOneClass, measured, methodOf, scoreCard, usedFeatures } from "../../parts/scores.js";
import { Performance, learningCurves } from "../../plots/performance.js";
import { html, useAnswer, useState } from "../../view.js";
import { PolicyCard } from "./policy.js";
import { TransferCard } from "./transfer.js";

const SIGNS = { column: "an id column", names: "their names", copies: "being equal" };

const settings = (values) => Object.entries(values).map(([name, value]) => [words(name), setting(value)]);
const score = (name, value) =>
  typeof value === "number" && name.includes("accuracy") ? percent(value) : setting(value);
const code = (text) => html`<code>${text}</code>`;

function CurvesCard({ version, fetchPart }) {
  const text = `Accuracy and loss${isBlend(version) ? " of the flats alone" : ""} as training went on.`;
  const draw = ({ items }) =>
    items.length > 1 ? learningCurves(items) : placeholder("This version was fitted in one step, so it has no curve.");
  const history = useAnswer((signal) => fetchPart("history", signal), []);
  return html`<${Card} title="Learning curves" text=${text}>${answered(history, draw)}<//>`;
}

/** The report's fields are shown as they come, so that a search may report more. */
function searchCard({ candidates = [], ...about }) {
  const namesIn = (objects) => [...new Set(objects.flatMap((object) => Object.keys(object ?? {})))];
  const scores = namesIn(candidates).filter((name) => !["name", "params", "chosen"].includes(name));
  const column = (read) => (name) => ({
    title: words(name),
    kind: "number",
    cell: (candidate) => score(name, read(candidate)?.[name]),
  });
  const columns = [
    {
      title: "Candidate",
      cell: ({ name, chosen }, at) => html`${name ?? at + 1} ${chosen && badge("chosen", "accent")}`,
    },
    ...scores.map(column((candidate) => candidate)),
    ...namesIn(candidates.map(({ params }) => params)).map(column(({ params }) => params)),
  ];
  const tried = html`<${Folded} title=${count(candidates.length, "candidate")}>
    <${Table} label="Candidates" columns=${columns} items=${candidates} look="tall"
      isMarked=${({ chosen }) => chosen} />
  <//>`;
  return html`<${Card} title="Search"
    text="What auto tried, each alone. These scores made the choice, so they flatter the chosen.">
    ${facts(settings(about))}${candidates.length > 0 && tried}
  <//>`;
}

function source({ file, dataset, reading, rows }) {
  const from = file === null ? (dataset ? "a data set" : "JSON") : isolated(file);
  return html`${from}${reading?.sheet && html`, sheet ${isolated(reading.sheet)}`} · ${count(rows, "row")}`;
}

function describeGroups({ group, groups, groups_from: sources }) {
  if (!groups) return "None: each row counted as a sample of its own";
  const signs = sources.filter((one) => one !== "given").map((one) => SIGNS[one] ?? `their ${one}`);
  const isSent = sources.includes("given") || signs.length === 0;
  const given = group !== null ? isolated(group) : isSent && "Sent beside the rows";
  const found = signs.length > 0 && `, with repeats found by ${signs.join(" and ")}`;
  return [given && [given, " · "], count(groups, "group"), found];
}

function provenance(made) {
  if (!made) return [["Data", "Its file, group and weight were not recorded."]];
  return [
    ["Data", [made.extends !== null && `The rows of version ${made.extends}, and `, source(made)]],
    made.like !== null && ["Choices", `Those of version ${made.like}, unless given`],
    ["Group", describeGroups(made)],
    (made.weighted || made.weight !== null) && ["Weight", isolated(made.weight ?? "Sent beside the rows")],
    made.ignored.length > 0 && ["Ignored", isolated(listSome(made.ignored))],
    made.validation && ["Validation data", source(made.validation)],
    made.validation && ["Its SHA-256", code(made.validation.hash)],
  ];
}

/** How a version was made, as [term, value]. Side by side has the same lines. */
export const methodFacts = (version) => [
  ["Method", methodOf(version)],
  ...settings(version.params),
  ["Seed", version.seed],
];

/** The same for what it was made from. */
export function dataFacts(version) {
  const names = (features) => isolated(listSome(features.map(({ name }) => name)));
  const unused = version.features.filter(({ used }) => !used);
  return [
    ...provenance(version.provenance),
    ["Data's SHA-256", code(version.data_hash)],
    version.label !== null && ["Label", isolated(version.label)],
    ["Features", names(usedFeatures(version))],
    unused.length > 0 && ["Unused", names(unused)],
  ];
}

function originCard(version) {
  const job = version.job && html`, by job <a href=${jobLink(version.job)}>${version.job.slice(0, 8)}</a>`;
  const pairs = [
    ["Created", [moment(version.created_at), job]],
    ["Aliases", version.aliases.join(", ") || "–"],
    ...dataFacts(version),
    version.dataset && ["Rows kept", ["as data set ", code(version.dataset)]],
    ["Libraries", setting(version.libraries)],
  ];
  return html`<${Card} title="Origin" text=${version.transfer && "The data is that of the first instrument."}>
    ${facts(pairs)}
  <//>`;
}

function NotesForm({ version, onEnd }) {
  const [opened] = useState(version);
  const lines = Object.entries(opened.tags)
    .map((pair) => pair.join("="))
    .join("\n");

  async function save({ description, tags }) {
    // What was not edited is not sent: someone else may have changed it, and lines can't spell every tag.
    const json = {
      description: description === (opened.description ?? "") ? undefined : description.trim() || null,
      tags: tags === lines ? undefined : Object.fromEntries(parseTags(tags)),
    };
    await annotate(version, json);
    onEnd();
  }

  return html`<${Form} task=${save}>
    <${NotesFields} description=${opened.description} tags=${lines} />
    <div class="row"><button class="primary">Save</button><button type="button" onClick=${onEnd}>Cancel</button></div>
  <//>`;
}

function NotesCard({ version }) {
  const [isEdited, setEdited] = useState(false);
  const tags = Object.entries(version.tags).map((pair) => pair.map(isolated));
  const pairs = version.description ? [["Description", isolated(version.description)], ...tags] : tags;
  const edit = html`<button class="small" aria-label="Edit the notes" onClick=${() => setEdited(true)}>Edit</button>`;
  return html`<${Card} title="Notes" tools=${edit}>
    ${pairs.length > 0 ? facts(pairs) : html`<p class="muted">It has no description and no tags.</p>`}
    ${isEdited && html`<${NotesForm} version=${version} onEnd=${() => setEdited(false)} />`}
  <//>`;
}

export function OverviewTab(model) {
  const { version, classes } = model;
  const [measures, classifies] = [measured(version), !isOneClass(version)];
  return html`
    ${warnings(version.warnings.filter(({ code: kind }) => kind !== "version_held"))}
    ${version.job === null && notice("This version was imported. Its figures are those that its file states.")}
    ${version.transfer && html`<${TransferCard} ...${model} />`}
    <div class="scores halves">${measures.map(scoreCard)}</div>
    ${classifies && measures.length > 0 && html`<${Performance} measures=${measures} classes=${classes} />`}
    <${PolicyCard} ...${model} />
    ${classifies && !version.transfer && html`<${CurvesCard} ...${model} />`}
    <div class="halves">
      <${Card} title="Method">${facts(methodFacts(version))}<//>
      ${originCard(version)}
    </div>
    <${NotesCard} version=${version} />
    ${version.search && searchCard(version.search)}`;
}
