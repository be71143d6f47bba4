// The arithmetic of a model with two numeric features, from the answer of /units. A row is [x, y]; z is what units measure.

const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);
const column = (matrix, at) => matrix.map((row) => row[at]);
const columns = (matrix) => (matrix[0] ?? []).map((_, at) => column(matrix, at));

/** Level beyond the ends. */
export function interpolate(value, from, to) {
  const next = from.findIndex((knot) => knot > value);
  if (next <= 0) return next === 0 ? to[0] : to.at(-1);
  return to[next - 1] + ((value - from[next - 1]) / (from[next] - from[next - 1])) * (to[next] - to[next - 1]);
}

function mix(values, mixing) {
  if (!mixing) return values;
  const down = columns(mixing.down).map((direction) => dot(values, direction));
  return values.map((value, at) => value + dot(down, column(mixing.up, at)));
}

/** The columns that a blend's views start from too. Of the row transforms, only the derivative takes two features. */
export function encode(row, { features, row_transform: transform }) {
  const values = features.map((feature, at) => (feature.used ? (row[at] ?? feature.fill) : feature.fill));
  return transform === "derivative" ? [values[1] - values[0]] : values;
}

export function preprocess(row, preprocessing) {
  const { quantiles, shift, scale, mixing } = preprocessing;
  let values = encode(row, preprocessing);
  if (quantiles) values = values.map((value, at) => interpolate(value, quantiles[at].knots, quantiles[at].levels));
  return mix(
    values.map((value, at) => (value - shift[at]) / scale[at]),
    mixing,
  );
}

/** Whether only one row becomes each z. A row transform or a line loses a direction, and a bend may turn back. */
export function canRestore({ features, row_transform: transform, quantiles, mixing }) {
  if (transform !== "none" || !features.every(({ used }) => used)) return false;
  const rises = ({ levels }) => levels.slice(1).every((level, at) => level > levels[at]);
  const [[a, b], [c, d]] = [mix([1, 0], mixing), mix([0, 1], mixing)];
  return (quantiles ?? []).every(rises) && Math.abs(a * d - b * c) > 1e-9 * Math.hypot(a, b, c, d) ** 2;
}

/** The row that becomes z, or nulls where quantile scaling reaches no such z. */
export function restore(z, { quantiles, shift, scale, mixing }) {
  const [[a, b], [c, d]] = [mix([1, 0], mixing), mix([0, 1], mixing)];
  const unmixed = [d * z[0] - c * z[1], a * z[1] - b * z[0]].map((value) => value / (a * d - b * c));
  const values = unmixed.map((value, at) => value * scale[at] + shift[at]);
  if (!quantiles) return values;
  if (values.some((value, at) => value < quantiles[at].levels[0] || value > quantiles[at].levels.at(-1)))
    return [null, null];
  return values.map((value, at) => interpolate(value, quantiles[at].levels, quantiles[at].knots));
}

/**
 * A function from z to the unit's distance. It runs for every point of a grid, so it allocates nothing.
 * With a blend's `views`, it also takes what `viewSquares` gave for the row.
 */
export function measurer(unit, views = []) {
  if (unit.weights) {
    const [[wx, wy = 0], length] = [unit.weights, Math.hypot(...unit.weights)];
    return ([x, y = 0]) => Math.abs(wx * x + wy * y - unit.bias) / length;
  }
  const [cx, cy = 0] = unit.center;
  const [xx, xy, yy] = spread(unit);
  const own = views[0]?.classes.indexOf(unit.class);
  return ([x, y = 0], added) => {
    const rx = x - cx;
    const ry = y - cy;
    const square = (1 - xx) * rx * rx - 2 * xy * rx * ry + (1 - yy) * ry * ry;
    return Math.sqrt(unit.gain * Math.max(square, 0) + unit.offset + (added ? added[own] : 0));
  };
}

/** The entries of basis·basisᵀ. */
function spread({ basis: [x = [], y = x.map(() => 0)] }) {
  return [dot(x, x), dot(x, y), dot(y, y)];
}

/** A function from z to the index of the nearest of `units`. */
export function nearest(units, views) {
  const measures = units.map((unit) => measurer(unit, views));
  return (z, added) => {
    let winner = 0;
    let least = Infinity;
    for (let unit = 0; unit < measures.length; unit++) {
      const distance = measures[unit](z, added);
      if (distance < least) {
        winner = unit;
        least = distance;
      }
    }
    return winner;
  };
}

/** A function from z, and what views add, to the index of its class. Without `delta`, the winner decides. */
export function classifier({ items, views, delta, sigma }, labels) {
  const owners = items.map((unit) => labels.indexOf(unit.class));
  if (!delta) {
    const winner = nearest(items, views);
    return (z, added) => owners[winner(z, added)];
  }
  const measures = items.map((unit) => measurer(unit, views));
  const [weights, present] = [columns(delta.weights), [...new Set(owners)]];
  return (z, added) => {
    const activations = measures.map((measure) => Math.exp(-((measure(z, added) / sigma) ** 2)));
    const scores = present.map((index) => dot(activations, weights[index]) + delta.bias[index]);
    return present[scores.indexOf(Math.max(...scores))];
  };
}

/** A unit's line in z, as a point and a direction. A flat gives its main direction, and one of dimension 0 none. */
export function axisOf(unit) {
  if (unit.weights) {
    const length = Math.hypot(...unit.weights);
    const [x, y] = unit.weights.map((weight) => weight / length);
    return { point: [(x * unit.bias) / length, (y * unit.bias) / length], direction: [-y, x] };
  }
  const [xx, xy, yy] = spread(unit);
  const angle = Math.atan2(2 * xy, xx - yy) / 2;
  return { point: unit.center, direction: xx + yy > 0 ? [Math.cos(angle), Math.sin(angle)] : null };
}

/** `steps` + 1 points along a line, as far as any of `covered` lies along it. */
export function stretch({ point, direction }, covered, steps) {
  const along = covered.map((z) => dot([z[0] - point[0], z[1] - point[1]], direction));
  const [from, to] = [Math.min(0, ...along), Math.max(0, ...along)];
  return Array.from({ length: steps + 1 }, (_, step) => {
    const way = from + ((to - from) * step) / steps;
    return [point[0] + way * direction[0], point[1] + way * direction[1]];
  });
}
