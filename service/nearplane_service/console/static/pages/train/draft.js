// The Train page's one state, the draft, and all that follows from it. Nothing here draws.
//
// A draft holds only what the user did: the `data` and `validation` files with their reading options, and what was
// `chosen`. What the service detects, the data set and its review, is never written into it.

import { call, route } from "../../api.js";
import { parseTags, placeOf } from "../../format.js";
import { asForm, asTexts, nameFiles } from "../../parts/files.js";
import { nameForFile } from "../../parts/releases.js";

export const ROLES = ["label", "group", "weight"];

const FEW_CLASSES = 20;
const ROWS_OF_A_CODE = 10;

/** A role that is left undefined is the service's to find, and null is none. `params` are by method. */
const UNCHOSEN = {
  ticks: new Map(),
  insisted: new Set(),
  categorical: new Map(),
  isOneClass: false,
  method: "auto",
  params: {},
  seed: "",
  chain: [],
  target: "",
  weighing: "",
  costs: new Map(),
  description: "",
  tags: "",
};

export const NO_FILE = { data: null, validation: null, preset: {}, former: null, chosen: {} };

const uploads = new Map();

/** A job keeps a copy of its data set. One that is left over does no harm. */
const discard = (dataset) => dataset && call(route("datasets", dataset.id), { method: "DELETE", keepalive: true });

/** Gives the draft's `part` for some files, with their `upload` as a data set. That takes the place of the last. */
export function upload(part, source) {
  const form = source && { file: source.files, labels_file: source.labels, ...asForm(source.texts), lenient: true };
  const [last, next] = [uploads.get(part), form && call(route("datasets"), { form })];
  uploads.set(part, next);
  // Until the next has been read, the page shows the last, and may still ask about it.
  Promise.allSettled([next])
    .then(async () => discard(await last))
    .catch(() => {});
  return { [part]: source && { ...source, upload: next } };
}

export const withoutFiles = () => ({ ...NO_FILE, ...upload("data", null), ...upload("validation", null) });

addEventListener("pagehide", withoutFiles);
// The browser's Back button may revive the page, whose data sets are gone by then.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const namesOf = (columns) => columns.map(({ name }) => name);
const shapeOf = (files, dataset) => JSON.stringify([nameFiles(files), namesOf(dataset.columns)]);

/** The draft for other files. No reading option carries over, and choices do only if name and columns are the same. */
export function withFiles(draft, dataset, files, earlier, preset = {}) {
  const former = dataset && { shape: shapeOf(draft.data.files, dataset), chosen: ownChoices(draft, dataset) };
  const texts = asTexts(earlier?.provenance?.choices.reading ?? {});
  return { ...withoutFiles(), ...upload("data", { files, texts }), preset, former };
}

function ownChoices({ data, former, chosen }, dataset) {
  return former?.shape === shapeOf(data.files, dataset) ? { ...former.chosen, ...chosen } : chosen;
}

/** An earlier version's choices. Where they were not recorded, as much of them as the version itself shows. */
function choicesOf(version, { columns }) {
  const {
    method,
    seed,
    params,
    group,
    weight,
    categorical = [],
    features = [],
  } = version.provenance?.choices ?? version;
  const { preprocess, target, class_weight: weights, ...others } = params;
  const needed = version.features.filter(({ name }) => !version.provenance?.unused.includes(name));
  const [present, own] = [new Set(namesOf(columns)), new Set(namesOf(version.features))];
  const worded = new Set(namesOf(needed.filter(({ kind }) => kind === "categorical")));
  const recast = columns.filter((one) => worded.has(one.name) && (one.kind === "numeric" || one.fault || one.left_out));
  const [isOneClass, hasCosts] = [method === "one_class", Boolean(weights) && typeof weights === "object"];
  const shown = method === "blend" ? "auto" : method;
  return {
    label: version.label ?? (isOneClass ? null : undefined),
    group: group ?? (version.provenance?.choices.find_groups === false ? null : undefined),
    weight: weight ?? undefined,
    wanted: needed.every(({ name }) => present.has(name)) ? own : null,
    insisted: new Set(features.includes("..") ? features : []),
    categorical: new Map([...categorical, ...namesOf(recast)].map((name) => [name, true])),
    isOneClass,
    method: isOneClass ? "auto" : shown,
    params: { [shown]: version.provenance ? others : {} },
    seed: seed || "",
    chain: preprocess ?? [],
    target: String(target ?? ""),
    weighing: hasCosts ? "costs" : (weights ?? ""),
    costs: new Map(hasCosts ? Object.entries(weights) : []),
  };
}

/** Every choice: the user's own, or else the sample's or the earlier version's, or else the default. */
export function settleChoices(draft, dataset, name, earlier) {
  const start = { name: name ?? nameForFile(dataset.filename), ...(earlier && choicesOf(earlier, dataset)) };
  return { ...UNCHOSEN, ...start, ...draft.preset, ...ownChoices(draft, dataset) };
}

export const isPlace = ({ name, kind }) => kind === "numeric" && placeOf(name) !== null;

/** The last column, or else the only one of words, if its values repeat as classes do. */
function suggestLabel({ columns, rows, preview }) {
  // The service adds this column where folders share a name, and then asks which level names the classes.
  if (columns.some(({ name, left_out: isAdded }) => isAdded && name === "parent")) return null;
  const repeats = ({ distinct, fault }) => !fault && distinct > 0 && distinct <= Math.max(2, rows / 2);
  const last = columns.at(-1);
  const isWhole = preview.every((row) => Number.isInteger(row.at(-1) ?? 0));
  const isCode = last.distinct <= FEW_CLASSES || (isWhole && rows >= ROWS_OF_A_CODE * last.distinct);
  if (repeats(last) && (last.kind !== "numeric" || (isCode && !columns.slice(-2).every(isPlace)))) return last.name;
  const worded = columns.filter((one) => one.kind !== "numeric" && !one.left_out && one.distinct > 1 && repeats(one));
  return worded.length === 1 ? worded[0].name : null;
}

/**
 * What each column is for, by the choices alone. They go by name, so they outlast another reading of the file.
 * A column's `bar` says why it can't be a feature, and it `isOffered` if nothing bars it and it is ticked.
 */
export function assignRoles(dataset, choices) {
  const present = new Set(namesOf(dataset.columns));
  const asked = { ...choices, label: choices.label === undefined ? suggestLabel(dataset) : choices.label };
  const roles = Object.fromEntries(ROLES.map((role) => [role, present.has(asked[role]) ? asked[role] : null]));
  const columns = dataset.columns.map((column) => {
    const { name, fault, left_out: isId } = column;
    const [role, isCategorical] = [ROLES.find((one) => roles[one] === name), choices.categorical.get(name)];
    const bar = role ?? (isCategorical ? null : fault ? "fault" : isId ? "id" : null);
    const isInsisted = choices.insisted.has(name);
    const isTicked = isInsisted || (choices.ticks.get(name) ?? choices.wanted?.has(name) ?? true);
    return { ...column, role, bar, isCategorical, isInsisted, isTicked, isOffered: !bar && isTicked };
  });
  return { ...roles, columns, lost: ROLES.filter((role) => asked[role] && roles[role] === null) };
}

/** The request's fields for the columns. `following` is `like` or `extend`, if the request follows a version. */
export function columnFields({ label, group, weight, columns, lost }, choices, following = null) {
  const names = (test) => namesOf(columns.filter(test));
  // Left unnamed, words in the last column would be taken for the label.
  const isLikeLabel = (column) => label === null && column === columns.at(-1) && column.kind !== "numeric";
  // The service leaves an id out by itself, and may find that it is the group. With no label, it might be that.
  const isLeftAlone = ({ bar }) => label !== null && bar === "id";
  // Kept rows have their groups and weights, even where the new ones lack the column.
  const isKept = (role) => following === "extend" && lost.includes(role);
  const insisted = names((column) => column.isOffered && column.isInsisted);
  // Features that are still the followed version's are left to it, for their order.
  const isRepeat =
    following && insisted.length === 0 && columns.every((one) => one.isOffered === choices.wanted?.has(one.name));
  const picked = {
    features: insisted.length > 0 ? ["..", ...insisted] : [],
    ignore: names((column) => !column.role && !column.isOffered && !isLeftAlone(column)),
  };
  return {
    label,
    group: choices.group === undefined || isKept("group") ? undefined : group,
    find_groups: choices.group === null ? false : following ? true : undefined,
    weight: isKept("weight") ? undefined : weight,
    categorical: names((column) => column.isOffered && (column.isCategorical || isLikeLabel(column))),
    ...(isRepeat || picked),
  };
}

/** The choices after some columns are ticked or not. One that the service leaves unused is never swept along. */
export function withTicks(choices, columns, isTicked, unused) {
  const [ticks, insisted] = [new Map(choices.ticks), new Set(choices.insisted)];
  for (const { name, bar, isInsisted } of columns) {
    if (isInsisted && !isTicked) insisted.delete(name);
    else if (!bar && !isInsisted && !unused.has(name)) ticks.set(name, isTicked);
  }
  return { ticks, insisted };
}

const withoutBlanks = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

export const methodOf = (choices) => (choices.isOneClass ? "one_class" : choices.method);

function taskParams({ isOneClass, target, weighing, costs }, classes) {
  if (isOneClass) return { target: classes.length > 1 && classes.includes(target) ? target : undefined };
  if (weighing !== "costs") return { class_weight: weighing || undefined };
  return { class_weight: Object.fromEntries(classes.map((name) => [name, Number(costs.get(name) || 1)])) };
}

/**
 * The request's other fields.
 * `schema` is the method's, and `followed` the version that the request follows, if any.
 */
export function trainingFields(choices, classes, schema, followed) {
  const method = methodOf(choices);
  const preprocess = choices.chain.length > 0 ? choices.chain : undefined;
  const given = Object.entries(choices.params[method] ?? {}).filter(([name]) => name in schema.properties);
  const params = withoutBlanks({ ...Object.fromEntries(given), preprocess, ...taskParams(choices, classes) });
  // Under `like`, a parameter that is left out would stand, so one that the page no longer shows is taken back.
  for (const name in followed?.provenance.choices.params) if (name in schema.properties) params[name] ??= null;
  return {
    method,
    params,
    seed: Number(choices.seed),
    description: choices.description.trim() || undefined,
    tags: Object.fromEntries(parseTags(choices.tags)),
  };
}
