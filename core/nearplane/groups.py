"""Finding the rows that are one sample: copies, and repeat scans by their order or their values.

Both searches for scans are tests against rows that are independent. No label ever parts two rows that they join.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearplane.data import Flags, Floats, GroupSource, Indices, LabelledRows, at_most, row_blocks

MOST_SCANS = 30

_LEAST_SHARE = 0.02
"""Where a smaller share of the rows repeat another, they can hardly move a score, and are passed over."""

_FEWEST_ROWS, _FEWEST_SAMPLES, _FEWEST_LEVELS, _FEWEST_POINTS, _MOST_COLUMNS = 16, 5, 8, 16, 256

_LONGEST = 0.8
"""How often the step to the next sample is taken to be longer than every step between a sample's own scans."""

_MOST_STRETCHES, _CHANCE_OF_RUNS, _CHANCE_OF_MORE = 20, 0.002, 0.1
_NEIGHBOURS, _SURE, _LIKELY, _LEAST_GAP, _FEW_SURE = 40, 0.001, 0.5, 2, 0.05
_MOST_DISTANCES, _SMALLEST_CELL, _PROBED_CELLS, _MOST_TREES, _MOST_SEARCHED = 1 << 23, 512, 4, 6, 600_000


def add_groups(data: LabelledRows, find: bool = True) -> LabelledRows:
    """Gives the rows with their groups joined by copies and, with `find`, by the repeat scans among them."""
    _, first, copies = np.unique(digest_rows(data.rows), return_index=True, return_inverse=True)
    each = np.arange(len(copies))
    found: list[tuple[GroupSource, Indices]] = []
    if _are_many(copies):
        found.append(("copies", np.where(recur_by_chance(data.rows), each, first[copies])))
    for points in measure(data) if find and len(first) >= _FEWEST_ROWS else ():
        found.append(("order", _number_runs(points, data.targets)))
        known = link_groups(found[-1][1], data.groups)
        found.append(("values", _number_near(points, data.targets, known, first)[first[copies]]))
    return join_groups(data, [(source, numbers) for source, numbers in found if _are_many(numbers)])


def join_groups(data: LabelledRows, found: list[tuple[GroupSource, Indices]]) -> LabelledRows:
    """Gives the rows with each of the `found` samples within one group, and records the sources that added any.

    Samples that cross the given groups may chain them into too few to hold one out. Each sample then goes whole
    into the group of one of its rows.
    """
    if not found:
        return data
    given, samples = data.groups, np.arange(len(data.rows))
    joined, sources = link_groups(samples, given), dict.fromkeys(data.group_sources)
    for source, numbers in found:
        if (coarser := link_groups(joined, numbers)).max() < joined.max():
            samples, joined, sources[source] = link_groups(samples, numbers), coarser, None
    if given is not None and np.bincount(joined).max() > max(len(given) / 3, np.bincount(given).max()):
        order = np.random.default_rng(0).permutation(len(given))
        joined = given[order[np.unique(samples[order], return_index=True)[1]]][samples]
        data = replace(data, groups_cross=True)
    return replace(data, groups=joined, groups_from=(*sources,)) if samples.max() + 1 < len(samples) else data


def _are_many(numbers: Indices) -> bool:
    return bool(np.count_nonzero(np.bincount(numbers)) < (1 - _LEAST_SHARE) * len(numbers))


def number_duplicates(rows: Floats) -> Indices:
    """A number for each row, the same for rows that are exactly alike."""
    return np.unique(digest_rows(rows), return_inverse=True)[1]


def digest_rows(rows: Floats, columns: Flags | bool = True) -> NDArray[np.uint64]:
    """A hash of each row's values in those `columns`."""
    salts = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    digests = np.empty(len(rows), dtype=np.uint64)
    for block in row_blocks(*rows.shape):
        # Hashed as bytes, so 0 and NaN must each have one spelling. Sorting the rows would copy them twice.
        words = np.where(np.isnan(rows[block]), np.nan, rows[block] + 0.0).view(np.uint64) + salts
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            words ^= words >> 31
            words *= np.uint64(factor)
        digests[block] = (words ^ words >> 31).sum(axis=1, where=columns)
    return digests


def recur_by_chance(rows: NDArray[np.floating[Any]]) -> Flags:
    """Tell which rows have values so common that another sample is expected to have them all too.

    An equal row then says nothing of being the same sample, and a table of a few categories would have no new row.
    """
    others = max(len(rows) - 1, 1)
    expected = np.full(len(rows), float(others))
    for column in rows.T:
        if (expected >= 1).any():
            _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
            expected *= (counts[values] - 1) / others
    return expected >= 1


def link_groups(duplicates: Indices, groups: Indices | None) -> Indices:
    """Gives a number for each row, shared along any chain of the two kinds of sets."""
    if groups is None:
        return duplicates
    _, first, sets = np.unique(groups, return_index=True, return_inverse=True)
    return np.unique(_connect(len(sets), duplicates, duplicates[first][sets])[duplicates], return_inverse=True)[1]


def _connect(count: int, ones: Indices, others: Indices) -> Indices:
    """Gives each node the lowest one that the links lead to. The process that evaluates imports no scipy."""
    roots = np.arange(count)
    while (apart := roots[ones] != roots[others]).any():
        ones, others = roots[ones[apart]], roots[others[apart]]
        np.minimum.at(roots, np.maximum(ones, others), np.minimum(ones, others))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots


def measure(data: LabelledRows, but: int = -1) -> Iterator[NDArray[np.float32]]:
    """Gives the rows' standardised measurements, and then, if they are many, their shapes as spectra.

    Categories and coarse numbers are left out, as an operator or a scan's number may differ between repeats.
    """
    numeric = [at for at, feature in enumerate(data.features) if feature.categories is None and at != but]
    some, columns = at_most(data.rows, 1000), numeric[:: len(numeric) // _MOST_COLUMNS + 1]
    if len(columns := [at for at in columns if len(np.unique(some[:, at])) >= _FEWEST_LEVELS]) < 2:
        return
    middle = np.nanmedian(some[:, columns], axis=0)
    some = np.where(np.isnan(some[:, columns]), middle, some[:, columns])

    def blocks() -> Iterator[Floats]:
        parts = (data.rows[block][:, columns] for block in row_blocks(*data.rows.shape))
        return (np.where(np.isnan(part), middle, part) for part in parts)

    spread, random = np.maximum(some.std(axis=0), 1e-150), np.random.default_rng(0)
    rises = np.diff(np.sort(some, axis=0), axis=0)
    # Rounded values tie by chance, unless they are spread over their last digit again.
    digits = rises.min(axis=0, where=rises > 0, initial=np.ptp(some))
    parts = ((part - middle + digits * random.random(part.shape)) / spread for part in blocks())
    yield np.concatenate([np.clip(part, -1e6, 1e6).astype(np.float32) for part in parts])
    if len(columns) < _FEWEST_POINTS:
        return
    baselines = np.linalg.qr(np.vander(np.linspace(-1, 1, len(columns)), 3))[0]

    def shape(rows: Floats) -> Floats:
        """Scans of one sample may differ in baseline and scale more than samples do."""
        rows = rows - rows @ baselines @ baselines.T
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-150))

    _, sizes, axes = np.linalg.svd(shape(some) - shape(some).mean(axis=0), full_matrices=False)
    # Gavish and Donoho's threshold keeps the components that stand above the noise.
    if len(axes := axes[sizes > max(2.86 * np.median(sizes), 1e-5)]) > 1:
        yield np.concatenate([(shape(part) @ axes.T).astype(np.float32) for part in blocks()])


def _number_runs(points: NDArray[np.float32], targets: Indices) -> Indices:
    """Numbers the runs in stretches where every so many rows the longest step comes, as it does between samples.

    In a sorted table or a time series it comes anywhere. Runs of runs, as of a sample's aliquots, are found in turn.
    """
    sizes, lengths = np.bincount(targets), []
    means = np.column_stack([np.bincount(targets, column) for column in points.T]) / np.maximum(sizes, 1)[:, None]
    for block in row_blocks(*points.shape):
        # A change of class is no sign of a new sample, so a step counts without it, where that is shorter.
        pairs = slice(block.start, block.stop + 1)
        moves, shifts = np.diff(points[pairs], axis=0), np.diff(means[targets[pairs]], axis=0)
        lengths.append(np.minimum(np.square(moves).sum(axis=1), np.square(moves - shifts).sum(axis=1)))
    steps, ends = np.concatenate([*lengths, [np.inf]]), np.arange(len(points))
    # Trying every size at every row costs evidence. A size that one stretch has shown is expected in others.
    costs = np.full(MOST_SCANS + 1, np.log(MOST_SCANS * len(steps) / _CHANCE_OF_RUNS))
    for _ in range(_MOST_STRETCHES):
        # A run that is half of its class is what the class looks like.
        most = int(np.ceil(np.median(sizes[targets]) * len(steps) / len(points) / 2))
        evidence, start, stop, size = max(_weigh_stretches(steps, targets[ends], costs[:most]), default=(0.0, 0, 0, 0))
        if evidence <= 0:
            break
        costs[size] = np.log(len(steps) / _CHANCE_OF_MORE)
        inner = start + np.flatnonzero(np.arange(1, stop - start + 1) % size)
        steps, ends = np.delete(steps, inner), np.delete(ends, inner)
    return np.searchsorted(ends, np.arange(len(points)))


def _weigh_stretches(steps: Floats, targets: Indices, costs: Floats) -> Iterator[tuple[float, int, int, int]]:
    """Gives each size of run's best stretch: its log likelihood ratio (a CUSUM) less its cost, its span, and size."""
    # Where classes take turns, the widest has the longest steps. So only a run within one class is evidence.
    longest, inner = np.zeros(len(steps)), np.where(np.diff(targets) == 0, steps[:-1], np.inf)
    for size in range(2, min(len(costs), len(steps) // _FEWEST_SAMPLES + 1)):
        longest = np.maximum(longest[:-1], inner[size - 2 :])
        odds = np.log([_LONGEST * size, (1 - _LONGEST) * size / (size - 1)])
        gains = np.where(steps[size - 1 :] > longest, *odds)
        sums = np.r_[np.zeros(size), gains, np.zeros(-len(gains) % size)].reshape(-1, size).cumsum(axis=0)
        # Runs are far likelier to start with the table than at any one other row, and to last to its end.
        sums[0, 0] -= np.log(len(steps))
        rises = sums - np.minimum.accumulate(sums, axis=0)
        last, phase = divmod(int(rises.argmax()), size)
        evidence, start = float(rises[last, phase]), int(sums[: last + 1, phase].argmin()) * size + phase
        stop = len(steps) if sums[-1, phase] > sums[last, phase] + 2 * odds[1] - 1 else last * size + phase
        yield evidence - costs[size], start, stop - (stop - start) % size, size


def _number_near(points: NDArray[np.float32], targets: Indices, known: Indices, distinct: Indices) -> Indices:
    """Numbers the near-duplicates among the `distinct` rows.

    Many rows are searched in the cells of random projection trees, and only if the first few cells hold any.
    """
    random, sizes = np.random.default_rng(0), np.bincount(targets[distinct], minlength=targets.max() + 1)
    known, links = np.where(np.bincount(known)[known] > 1, known, -1), list[Indices]()
    for _ in range(np.clip(_MOST_SEARCHED // len(distinct), 1, _MOST_TREES)):
        cells = [distinct]
        while len(cells[0]) > max(_SMALLEST_CELL, _MOST_DISTANCES / len(distinct)):
            along = points @ random.standard_normal((points.shape[1],), np.float32)
            cells = [half for cell in cells for half in np.array_split(cell[np.argsort(along[cell])], 2)]
        for cell in (cells[at] for at in random.permutation(len(cells))):
            roots = _connect(len(cell), *_link_near(points[cell].astype(np.float64), targets[cell], known[cell], sizes))
            links.append(np.c_[cell, cell[roots]][roots != np.arange(len(cell))])
            is_probed = len(links) == min(_PROBED_CELLS, len(cells))
            if is_probed and sum(map(len, links)) < max(_LEAST_SHARE * len(links) * len(cell), _FEWEST_SAMPLES):
                return np.arange(len(points))
        if len(cells) == 1:
            break
    return _connect(len(points), *np.concatenate(links).T)


def _link_near(points: Floats, targets: Indices, known: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """Gives pairs of rows from small sets that lie far closer together than the neighbours beyond them.

    Where most rows are in such sets, the table is one of repeats, and fainter likeness counts too, but not for
    rows in `known` groups, if those already hold their nearest.
    """
    near, squares = _find_neighbours(points, min(_NEIGHBOURS + 1, len(points) - 1))
    chances = _rate_gaps(squares)
    ranks = np.arange(1, chances.shape[1] + 1)
    is_far = squares[:, ranks] > _LEAST_GAP**2 * squares[:, ranks - 1]
    near, squares = near[:, ranks - 1], squares[:, ranks - 1]
    # A set that is half of its class is what the class looks like.
    chances[2 * (ranks + 1) >= sizes[targets, None]] = 1
    p_values = _rate_sets(near, chances)
    sure, likely = (p_values < _SURE) & is_far, (p_values < _LIKELY) & (p_values == p_values.min(axis=1)[:, None])
    is_usual = (np.median(chances, axis=0) < 1 / 8) & (np.isfinite(p_values).mean(axis=0) > 1 / 4)
    throughout = is_usual.any() or likely.any(axis=1).mean() > 2 / 3 + len(points) ** -0.5 / 2
    seeds = likely if throughout else sure
    if (seeds / (ranks + 1)).sum() < _FEWEST_SAMPLES or seeds.any(axis=1).mean() < _FEW_SURE:
        return near[:0, 0], near[:0, 0]
    is_explained = np.sum((known[near[:, 0]] == known) & (known >= 0)) > 2 / 3 * np.sum(known >= 0)
    is_open = ((known < 0) | (not is_explained))[:, None]
    within_reach = squares <= 3 * np.median(squares[seeds])
    # In a cell, a row may lack its repeats, and its nearest are then strangers.
    is_whole = len(points) == sizes.sum()
    chosen = (sure & is_whole) | (is_open & (seeds | (likely & within_reach)))
    linked = np.logical_or.accumulate(chosen[:, ::-1], axis=1)[:, ::-1]
    if throughout and is_whole:
        usual = ranks <= np.median(np.nonzero(seeds)[1]) + 1
        linked |= is_open & within_reach & usual & (targets[near] == targets[:, None])
    return np.nonzero(linked)[0], near[linked]


def _rate_sets(near: Indices, chances: Floats) -> Floats:
    """Gives the p-value of each row with its so many nearest, or infinity unless they are all each other's nearest."""
    ranks, marks = np.arange(1, near.shape[1] + 1), np.random.default_rng(0).integers(2**56, size=len(near))
    sums = marks[:, None] + marks[near].cumsum(axis=1)
    _, sets, members = np.unique(sums.ravel(), return_inverse=True, return_counts=True)
    means = np.exp(np.bincount(sets, np.log(chances).ravel()) / members)[sets].reshape(near.shape)
    # Every size was tried, and gets a share of the error. The shares 1 / k(k + 1) add up to 1.
    p_values = np.where(members[sets].reshape(near.shape) == ranks + 1, means * ranks * (ranks + 1), np.inf)
    # Around a sample of m scans, neighbours come m at a time, and a gap is worth an m-th as much.
    inner = np.maximum.accumulate(np.where(p_values < 10 * _SURE, ranks + 1, 1), axis=1)
    p_values[:, 1:] **= 1 / inner[:, :-1]
    return p_values


def _find_neighbours(points: Floats, count: int) -> tuple[Indices, Floats]:
    """Gives each row's nearest others, (rows, count), and their squared distances."""
    lengths = np.square(points).sum(axis=1)
    nearest, distances = [], []
    for block in row_blocks(len(points), len(points)):
        squares = lengths - 2 * points[block] @ points.T
        np.fill_diagonal(squares[:, block], np.inf)
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(axis=1), 1)
        nearest.append(near)
        distances.append(np.take_along_axis(squares, near, 1) + lengths[block, None])
    return np.concatenate(nearest), np.maximum(np.concatenate(distances), 1e-12 * max(np.median(lengths), 1e-100))


def _rate_gaps(squares: Floats) -> Floats:
    """Gives the chance of so wide a gap after each of a row's nearer neighbours, were the rows independent.

    k·log(r[k+1] / r[k]) is then exponential, with one mean for all k, whatever the density and the dimension. So each
    gap is set against those beyond it, but for their widest, which may lead to another class.
    """
    ranks = np.arange(1, squares.shape[1])
    gaps, half = ranks * np.diff(np.log(squares), axis=1), len(ranks) // 2
    others, backwards = len(ranks) - ranks[:half], gaps[:, ::-1]
    beyond = (backwards.cumsum(axis=1) - np.maximum.accumulate(backwards, axis=1))[:, ::-1][:, 1 : half + 1]
    beyond /= 1 - (np.log(others) + np.euler_gamma) / others
    return np.asarray(np.maximum((1 + gaps[:, :half] / np.maximum(beyond, 1e-9)) ** -others, 1e-300))
