// What each column is for. Choices are kept by name, so they outlast another reading of the file.

const FEW_CLASSES = 20;
const ROWS_OF_A_CODE = 10;

export const ROLES = ["label", "group", "weight"];

/** Whether it looks like part of a spectrum. The service has the last word on that. */
export const isPlace = ({ name, kind }) => kind === "numeric" && /^(x|nm|wl|wn)?[ _]?-?\d[\d.,]{2}/i.test(name);

/** The last column, or else the only one of words, if its values repeat as classes do. */
function suggestLabel({ columns, rows, preview }) {
  const repeats = ({ distinct, fault }) => !fault && distinct > 0 && distinct <= Math.max(2, rows / 2);
  const last = columns.at(-1);
  const isWhole = preview.every((row) => Number.isInteger(row.at(-1) ?? 0));
  const isCode = last.distinct <= FEW_CLASSES || (isWhole && rows >= ROWS_OF_A_CODE * last.distinct);
  if (repeats(last) && (last.kind !== "numeric" || (isCode && !columns.slice(-2).every(isPlace)))) return last;
  const worded = columns.filter((one) => one.kind !== "numeric" && !one.left_out && one.distinct > 1 && repeats(one));
  return worded.length === 1 ? worded[0] : undefined;
}

/**
 * `start` may name the `label`, `group` and `weight` (null for none) and the `categorical` columns. From an earlier
 * version it has the `features`, those of them that are `needed`, and those that were `worded`.
 */
export function columnRoles(start = {}) {
  const named = new Map(ROLES.filter((role) => start[role] !== undefined).map((role) => [role, start[role]]));
  const [categorical, worded] = [new Map(start.categorical?.map((name) => [name, true])), new Set(start.worded)];
  const ticks = new Map();
  let [columns, byName, suggested, wanted] = [[], new Map(), undefined, null];
  // What the service would do unasked. Once that has been overruled, every feature is named, and it does nothing.
  let [found, isInsistent] = [{ group: null, unused: [] }, false];

  const givenAs = (role) => (named.has(role) ? byName.get(named.get(role)) : role === "label" ? suggested : undefined);
  const columnOf = (role) => givenAs(role) ?? (role === "group" ? byName.get(found.group) : undefined);
  const roleOf = (column) => ROLES.find((role) => givenAs(role) === column);
  const isCategorical = ({ name, kind, fault, left_out }) =>
    categorical.get(name) ?? (worded.has(name) && Boolean(kind === "numeric" || fault || left_out));
  /** Why it can't be a feature, if it can't. */
  const barOf = (column) =>
    roleOf(column) ?? (isCategorical(column) ? undefined : column.fault ? "fault" : column.left_out ? "id" : undefined);
  const isTicked = ({ name }) => ticks.get(name) ?? wanted?.has(name) ?? true;
  const isOffered = (column) => !barOf(column) && isTicked(column);
  const isUnused = ({ name }) => found.unused.includes(name);
  const names = (test) => columns.filter(test).map(({ name }) => name);

  /** All that was found stays, but now as the user's choice. */
  function overrule() {
    for (const name of [...found.unused, found.group]) ticks.set(name, false);
    if (found.group !== null) named.set("group", found.group);
    [found, isInsistent] = [{ group: null, unused: [] }, true];
  }

  return {
    columnOf,
    barOf,
    isTicked,
    isUnused,
    isCategorical,
    isFeature: (column) => isOffered(column) && !isUnused(column),
    follow(dataset) {
      ({ columns } = dataset);
      byName = new Map(columns.map((column) => [column.name, column]));
      suggested = suggestLabel(dataset);
      wanted = start.needed?.every((name) => byName.has(name)) ? new Set(start.features) : null;
      found = { group: null, unused: [] };
    },
    /** Takes the service's review, and says whether that changes what is to be shown. */
    learn({ group, unused }) {
      const before = JSON.stringify(found);
      found = { group: givenAs("group") ? null : group, unused };
      return JSON.stringify(found) !== before;
    },
    assign(role, name) {
      if (role === "group" && name === null && found.group !== null) overrule();
      named.set(role, name);
    },
    /** An unused column is not swept along with others. It takes `insist`. */
    tick: (some, isUsed) => some.forEach((column) => isUnused(column) || ticks.set(column.name, isUsed)),
    insist({ name }) {
      overrule();
      if (named.get("group") === name) named.set("group", null);
      ticks.set(name, true);
    },
    setCategorical: ({ name }, is) => categorical.set(name, is),
    /** The roles whose column the file doesn't have, with its name. */
    lost: () => [...named].filter(([, name]) => name !== null && !byName.has(name)),
    /** The request's fields. `following` a version, features that are still its own are left to it, for their order. */
    values(following = null) {
      const [label, group, weight] = ROLES.map((role) => givenAs(role)?.name ?? null);
      // Left unnamed, words in the last column would be taken for the label.
      const isLikeLabel = (column) => label === null && column === columns.at(-1) && column.kind !== "numeric";
      // The service leaves an id out by itself, and may find that it is the group. With no label, it might be that.
      const isLeftAlone = (column) => label !== null && barOf(column) === "id" && ticks.get(column.name) !== false;
      const isRepeat = following && !isInsistent && columns.every((one) => isOffered(one) === wanted?.has(one.name));
      // Kept rows have their groups and weights, even where the new ones lack the column.
      const isKept = (role) => following === "extend" && named.get(role) && !givenAs(role);
      return {
        label,
        group: named.has("group") && !isKept("group") ? group : undefined,
        weight: isKept("weight") ? undefined : weight,
        categorical: names((column) => isOffered(column) && (isCategorical(column) || isLikeLabel(column))),
        ...(isRepeat || {
          features: isInsistent ? names(isOffered) : [],
          ignore: names((column) => !roleOf(column) && !isOffered(column) && !isLeftAlone(column)),
        }),
      };
    },
  };
}
