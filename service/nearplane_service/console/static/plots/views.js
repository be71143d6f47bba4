// What a blend's views add to the squared distances of a row of two numbers, from the answer of /units.

import { encode, interpolate } from "./geometry.js";

/** Each makes a function from columns to columns. The steps for spectra need more than two features. */
const STEPS = {
  scale:
    ({ shift, factor }) =>
    (values) =>
      values.map((value, at) => (value - shift[at]) * factor[at]),
  tame: () => (values) => values.map((value) => value / Math.hypot(1, value / 3)),
  quantiles:
    ({ knots, levels }) =>
    (values) =>
      values.map((value, at) => interpolate(value, knots[at], levels[at])),
  ramps: ({ count }) => {
    const starts = [...Array(count).keys()];
    return (values) => values.flatMap((value) => starts.map((k) => Math.min(Math.max(value * count - k, 0), 1)));
  },
  landmarks,
  linear,
};

/** This and `linear` go through thousands of landmarks for every point of a grid, so they reuse typed arrays. */
function landmarks({ points }) {
  const [places, activations] = [Float64Array.from(points.flat()), new Float64Array(points.length)];
  return (values) => {
    const row = Float64Array.from(values);
    for (let landmark = 0, place = 0; landmark < activations.length; landmark++) {
      let square = 1e-6;
      for (let at = 0; at < row.length; at++) {
        const way = row[at] - places[place++];
        square += way * way;
      }
      activations[landmark] = Math.exp(-Math.sqrt(square));
    }
    return activations;
  };
}

function linear({ weights, bias }) {
  const columns = bias.map((_, output) => Float64Array.from(weights, (row) => row[output]));
  return (values) =>
    columns.map((column, output) => {
      let sum = bias[output];
      for (let at = 0; at < column.length; at++) sum += values[at] * column[at];
      return sum;
    });
}

function chain(steps) {
  const functions = steps.map((step) => STEPS[step.step](step));
  return (values) => functions.reduce((columns, apply) => apply(columns), values);
}

/** A function from a row to what is added for each of the views' `classes`. Without views it gives null. */
export function viewSquares({ views = [], preprocessing }) {
  if (views.length === 0) return () => null;
  const chains = views.map((view) => [chain(view.number_steps), chain(view.steps)]);
  return (row) => {
    const [numbers, squares] = [encode(row, preprocessing), views[0].classes.map(() => 0)];
    views.forEach(({ weight, gaps }, at) => {
      const [first, second] = chains[at];
      const place = second([...first(numbers), ...gaps.map((feature) => Number(row[feature] === null))]);
      const length = place.reduce((sum, value) => sum + value * value, 0);
      place.forEach((value, index) => (squares[index] += weight * Math.max(length + 1 - 2 * value, 0)));
    });
    return squares;
  };
}

const size = (matrix = [[]]) => matrix.length * matrix[0].length;
const PRODUCTS_PER_ACTIVATION = 20;

/** About how many products the views take for one row. */
export const viewProducts = ({ views = [] }) =>
  views
    .flatMap(({ steps }) => steps)
    .reduce((sum, { points, weights }) => {
      return sum + size(points) + size(weights) + PRODUCTS_PER_ACTIVATION * (points?.length ?? 0);
    }, 0);
