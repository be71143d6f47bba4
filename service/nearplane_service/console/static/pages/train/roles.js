// What each column is for. Choices are kept by name, so they outlast another reading of the file.

const FEW_CLASSES = 20;
const ROWS_OF_A_CODE = 10;

export const ROLES = ["label", "group", "weight"];

/** Whether it looks like part of a spectrum. The service has the last word on that. */
export const isPlace = ({ name, kind }) => kind === "numeric" && /^(x|nm|wl|wn)?[ _]?-?\d[\d.,]{2}/i.test(name);

/** The last column, or else the only one of words, if its values repeat as classes do. */
function suggestLabel({ columns, rows, preview }) {
  const repeats = ({ distinct, fault }) => !fault && distinct <= Math.max(2, rows / 2);
  const last = columns.at(-1);
  const isWhole = preview.every((row) => Number.isInteger(row.at(-1) ?? 0));
  const isCode = last.distinct <= FEW_CLASSES || (isWhole && rows >= ROWS_OF_A_CODE * last.distinct);
  if (repeats(last) && (last.kind !== "numeric" || (isCode && !columns.slice(-2).every(isPlace)))) return last;
  const worded = columns.filter((one) => one.kind !== "numeric" && !one.left_out && one.distinct > 1 && repeats(one));
  return worded.length === 1 ? worded[0] : undefined;
}

/** `start` may name the `label`, `group` and `weight` (null for none), the `features`, and the `categorical` ones. */
export function columnRoles(start = {}) {
  const named = new Map(ROLES.filter((role) => start[role] !== undefined).map((role) => [role, start[role]]));
  const categorical = new Set(start.categorical);
  const ticks = new Map(start.ignored?.map((name) => [name, false]));
  let [columns, byName, suggested, wanted] = [[], new Map(), undefined, null];

  const columnOf = (role) => (named.has(role) ? byName.get(named.get(role)) : role === "label" ? suggested : undefined);
  const roleOf = (column) => ROLES.find((role) => columnOf(role) === column);
  const isCategorical = ({ name }) => categorical.has(name);
  /** Why it can't be a feature, if it can't. */
  const barOf = (column) =>
    roleOf(column) ?? (isCategorical(column) ? undefined : column.fault ? "fault" : column.left_out ? "id" : undefined);
  const isTicked = ({ name }) => ticks.get(name) ?? wanted?.has(name) ?? true;
  const isFeature = (column) => !barOf(column) && isTicked(column);

  return {
    columnOf,
    barOf,
    isTicked,
    isFeature,
    isCategorical,
    follow(dataset) {
      ({ columns } = dataset);
      byName = new Map(columns.map((column) => [column.name, column]));
      suggested = suggestLabel(dataset);
      wanted = start.features?.every((name) => byName.has(name)) ? new Set(start.features) : null;
    },
    assign: (role, name) => named.set(role, name),
    tick: (some, isUsed) => some.forEach(({ name }) => ticks.set(name, isUsed)),
    setCategorical: ({ name }, is) => (is ? categorical.add(name) : categorical.delete(name)),
    /** The roles whose column the file doesn't have, with its name. */
    lost: () => [...named].filter(([, name]) => name !== null && !byName.has(name)),
    /** Nothing is left to the service's defaults, which the page would not show. */
    values() {
      const [label, group, weight] = ROLES.map((role) => columnOf(role)?.name);
      const names = (test) => columns.filter(test).map(({ name }) => name);
      // Left unnamed, words in the last column would be taken for the label.
      const isLikeLabel = (column) => label === undefined && column === columns.at(-1) && column.kind !== "numeric";
      return {
        label,
        group,
        weight,
        ignore: names((column) => !roleOf(column) && !isFeature(column)),
        categorical: names((column) => isFeature(column) && (isCategorical(column) || isLikeLabel(column))),
      };
    },
  };
}
