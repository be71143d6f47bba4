"""Calibration transfer: a model for a second instrument, from a few samples that were scanned on both."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nearplane.data import Feature, Flags, Floats, Indices, LabelledRows
from nearplane.errors import InvalidInput
from nearplane.model import Model
from nearplane.steps.axis import Axis, read_axis
from nearplane.steps.spectral import Banded, Cut
from nearplane.training.corrections import TERMS, find_mix_ups, find_shift, fit_correction, fit_filter
from nearplane.training.drift import add_baseline, fit_pattern
from nearplane.training.scaling import is_curve

_FEWEST_FOR_A_BASELINE = 5
_MOST_FOLDS, _HARDENING_FOLDS, _MOST_FOLD_ROWS = 30, 4, 2000
_CLEARLY_BETTER = 0.85
_MOST_WIDENING = 3


@dataclass(frozen=True, eq=False)
class Pairs:
    """Samples as (pairs, features) `reference` rows of a model, and as (pairs, columns) `scans` by another instrument.

    `axes` are the model's and that of the `columns`. Without them, the scans have the model's used numeric features.
    """

    names: Sequence[str]
    reference: Floats
    scans: Floats
    columns: Sequence[str] = ()
    axes: tuple[Axis, Axis] | None = None


class Transferred(NamedTuple):
    """The new model, and what fits that did not see a pair say of it.

    `reference` and `corrected` lie on the source's axis. `before` and `after` tell whether a scan gets the class and
    verdict of its reference. `widening` is the factor on the novelty limit, and `fault` says why not to trust it.
    """

    model: Model
    correction: str
    reference: Floats
    corrected: Floats
    before: Flags
    after: Flags
    widening: float
    fault: str | None


class Transfer:
    """Until the last step, the scans stand among the source's own features, beside the reference's other values."""

    def __init__(self, source: Model, pairs: Pairs) -> None:
        self._source, self._pairs, self._each = source, pairs, np.arange(len(pairs.names))
        self._home, numeric = source.classify(pairs.reference), source.encoding.numeric
        self._reference = np.where(np.isnan(pairs.reference) | ~source.used, source.encoding.fill, pairs.reference)
        self._fill = np.ma.masked_invalid(pairs.scans).mean(axis=0).filled(0.0)
        scans = np.where(np.isnan(pairs.scans), self._fill, pairs.scans)
        self._channels = pairs.axes[0].columns if pairs.axes else numeric[source.used[numeric]]
        self._uncorrected, self._scans = self._reference.copy(), self._reference.copy()
        if pairs.axes is None:
            self._uncorrected[:, self._channels] = self._scans[:, self._channels] = scans
        else:
            wanted, given = pairs.axes
            self._resampling = Banded.interpolating(given, find_shift(scans, self._reference, given, wanted))
            self._uncorrected[:, self._channels] = Banded.interpolating(given, wanted.places).apply(scans)
            self._scans[:, self._channels] = self._resampling.apply(scans)
        self._is_curve = bool(pairs.axes) or is_curve(self._reference[:, self._channels])
        if mixed := find_mix_ups(self._scans[:, self._channels], self._reference[:, self._channels]):
            found = [f"{pairs.names[at]} looks like the reference of {pairs.names[to]}" for at, to in mixed.items()]
            detail = f"{len(mixed)} pairs seem to be mixed up: the new scan of {', that of '.join(found[:12])}"
            raise InvalidInput("mixed_up_pairs", f"{detail}; mend their names or their order, or leave them out")
        self._encoded = source.encoding.apply(self._reference)
        self._pattern = source.baseline.pattern if source.baseline else fit_pattern(self._encoded, 0 * self._each, 10)
        self._correction = self._choose()

    def run(
        self, kept: LabelledRows | None = None, refit: Callable[[LabelledRows], Model] | None = None
    ) -> Transferred:
        """Gives the new model. To harden it, `refit` trains the source again on moved copies of the `kept` rows."""
        source, each, home = self._source, self._each, self._home

        def harden(seen: Indices, rows: LabelledRows | None) -> Model:
            if rows is None or refit is None:
                return source
            # The filter takes out about half of what is left.
            hardened = refit(_move_copies(rows, (self._hold_out(seen) - self._reference[seen]) / 2))
            return replace(hardened, policy=source.policy)

        tests, ratios, encoded = [], np.empty(len(each)), np.empty(self._encoded.shape)
        for fold in _deal(each, _HARDENING_FOLDS):
            base = harden(np.delete(each, fold), kept and kept.sample(_MOST_FOLD_ROWS))
            for held in _deal(fold, _MOST_FOLDS // _HARDENING_FOLDS):
                tests.append((model := self._correct(base, self._correction, np.delete(each, held)), held))
                old, new = base.classify(self._reference[held]), model.classify(self._scans[held])
                # A pair is often a training row, and so lies nearer than a typical new row does.
                usual = np.maximum(old.novelty_square, _limit(base, 0.5))
                ratios[held] = 1 + (new.novelty_square - old.novelty_square) / usual
                encoded[held] = model.encoding.apply(self._scans[held])
        after, probabilities = np.empty(len(each), dtype=bool), np.empty(home.probabilities.shape)
        for model, held in tests:
            after[held] = self._agree(widened := _widen(model, np.delete(ratios, held)), self._scans, held)
            probabilities[held] = widened.classify(self._scans[held]).probabilities
        before = np.zeros(len(each), dtype=bool)
        with suppress(InvalidInput):
            before = self._agree(source, self._uncorrected, each)
        model = _widen(self._correct(harden(each, kept), self._correction, each), ratios)
        model = self._add_baseline(self._take_scans(model), encoded - self._encoded, kept)
        widening = float(np.sqrt(_find_factor(model, ratios)))
        fault = self._find_fault(encoded, probabilities, after, widening)
        reference, corrected = self._reference[:, self._channels], self._hold_out(each)[:, self._channels]
        return Transferred(model, self._correction, reference, corrected, before, after, widening, fault)

    def _agree(self, model: Model, rows: Floats, held: Indices) -> Flags:
        new, home = model.classify(rows[held]), self._home
        return np.asarray((new.target == home.target[held]) & (new.verdict_code == home.verdict_code[held]))

    def _choose(self) -> str:
        """Gives the plainest correction, unless a richer one keeps held-out pairs clearly nearer to their distances."""
        best, least, home = "offset", np.inf, self._home
        for correction in list(TERMS)[: None if self._is_curve else 2]:
            losses = np.zeros(2)
            with suppress(InvalidInput):
                for held in _deal(self._each, _MOST_FOLDS):
                    model = self._correct(self._source, correction, np.delete(self._each, held))
                    new = model.classify(self._scans[held])
                    losses[0] += np.abs(new.distances - home.distances[held]).sum()
                    losses[1] += np.abs(np.sqrt(new.novelty_square) - np.sqrt(home.novelty_square[held])).sum()
                if (loss := losses.prod()) < _CLEARLY_BETTER * least - 1e-9:
                    best, least = correction, loss
        return best

    def _fit(self, correction: str, seen: Indices) -> Banded:
        numeric = self._source.encoding.numeric
        scans, reference = (rows[np.ix_(seen, numeric)] for rows in (self._scans, self._reference))
        channels = np.searchsorted(numeric, self._channels)
        return fit_correction(scans, reference, channels, TERMS[correction], self._is_curve)

    def _hold_out(self, seen: Indices) -> Floats:
        """Gives the scans of these pairs, each corrected by a fit to the others."""
        corrected = self._scans.copy()
        for held in _deal(seen, _MOST_FOLDS):
            cells = np.ix_(held, self._source.encoding.numeric)
            corrected[cells] = self._fit(self._correction, np.setdiff1d(seen, held)).apply(corrected[cells])
        return corrected[seen]

    def _correct(self, model: Model, correction: str, seen: Indices) -> Model:
        """Gives the model with the correction before its preprocessing, and after it a filter for what is left."""
        encoding = replace(model.encoding, steps=(self._fit(correction, seen), *model.encoding.steps))
        encoding.check_rows(self._scans)
        leftovers = encoding.apply(self._scans[seen]) - model.encoding.apply(self._reference[seen])
        filtering = fit_filter(leftovers, self._pattern, encoding.numeric_width)
        return replace(model, encoding=replace(encoding, steps=(*encoding.steps, *filtering)))

    def _find_fault(self, encoded: Floats, probabilities: Floats, agrees: Flags, widening: float) -> str | None:
        """Agreement alone won't do: an instrument that sees nothing makes every row a typical one."""
        leading = (self._pattern.axes[:3] * self._pattern.factor).T
        spread, home = self._encoded - self._encoded.mean(axis=0), self._home.probabilities
        if np.square((encoded - self._encoded) @ leading).sum() >= 0.5 * np.square(spread @ leading).sum():
            return "the new scans don't vary as their references do; they may be of other samples, or of too like ones"
        if widening > _MOST_WIDENING:
            return f"what the correction leaves makes the novelty limit {widening:.1f} times as wide"
        strays = np.square(probabilities - home).sum() > 0.75 * np.square(home - 1 / home.shape[1]).sum()
        if agrees.mean() <= (0.75 if strays else 1 / (home.shape[1] + 1)):
            return f"only {agrees.sum()} of {len(agrees)} held-out pairs get the same class and verdict on both"
        return None

    def _take_scans(self, model: Model) -> Model:
        """Gives the model with the new instrument's columns among its features, where the source's axis was."""
        source, channels, encoding = self._source, self._channels, self._source.encoding
        if self._pairs.axes is None:
            (fill := encoding.fill.copy())[channels] = self._fill
            return replace(model, encoding=replace(encoding, fill=fill, steps=model.encoding.steps))
        (wanted, given), resampling, columns = self._pairs.axes, self._resampling, self._pairs.columns
        is_other = source.used | np.isnan(read_axis(feature.name for feature in source.features))
        others = np.setdiff1d(np.flatnonzero(is_other), channels)
        start = int(np.searchsorted(others, channels.min()))
        features = [source.features[at] for at in others]
        features[start:start] = map(Feature, columns)
        is_read = np.isin(
            np.arange(len(columns)), [*resampling.sources.ravel(), *given.columns[wanted.reaches(given.places)]]
        )
        used, fill = np.insert(source.used[others], start, is_read), np.insert(encoding.fill[others], start, self._fill)
        # Each feature of the source, as a sum of the new ones. An unused one is its fill.
        sources = np.zeros((len(source.features), resampling.sources.shape[1]), np.intp)
        sources[others] = np.delete(np.arange(len(features)), np.s_[start : start + len(columns)])[:, None]
        sources[channels], weights = start + resampling.sources, np.eye(1, sources.shape[1]) * source.used[:, None]
        weights[channels] = resampling.weights
        new = replace(encoding, features=tuple(features), used=used, fill=fill)
        read, numeric = new.numeric[used[new.numeric]], encoding.numeric
        places = np.searchsorted(read, sources[numeric]).clip(max=len(read) - 1)
        taking = Banded(len(read), places, weights[numeric], (encoding.fill * ~source.used)[numeric])
        steps = Cut.keeping(len(new.numeric), np.flatnonzero(used[new.numeric])), taking, *model.encoding.steps
        views = tuple(replace(view, gaps=sources[view.gaps, 0]) for view in model.views)
        return replace(model, encoding=replace(new, steps=steps), views=views)

    def _add_baseline(self, model: Model, leftovers: Floats, kept: LabelledRows | None) -> Model:
        """Gives the model the baseline of kept rows plus the pairs' leftovers, or else that of the ordinary pairs."""
        if kept is None:
            rows = self._reference[groups := np.flatnonzero(~self._home.novel)]
        else:
            known = [target for target, label in enumerate(kept.classes) if label in model.classes]
            rows = kept.take(np.flatnonzero(np.isin(kept.targets, known))).sample(_MOST_FOLD_ROWS).rows
            groups = np.arange(len(rows)) % len(leftovers)
        if len(rows) < _FEWEST_FOR_A_BASELINE:
            return replace(model, baseline=None)
        raw = np.zeros((len(rows), len(model.features)))
        is_text = [[feature.categories is not None for feature in one.features] for one in (model, self._source)]
        raw[:, is_text[0]] = rows[:, is_text[1]]
        data = LabelledRows(model.features, raw, model.classes, 0 * groups, groups)
        baseline = add_baseline(model, data, self._source.encoding.apply(rows) + leftovers[groups]).baseline
        assert baseline is not None
        # Rows that share a leftover are no repeat scans, as those of a batch may be.
        size = self._source.baseline.group_size if self._source.baseline else 1.0
        return replace(model, baseline=replace(baseline, group_size=size))


def _deal(pairs: Indices, most: int) -> list[Indices]:
    return [pairs[start::most] for start in range(min(most, len(pairs)))]


def _move_copies(data: LabelledRows, leftovers: Floats) -> LabelledRows:
    """Gives two copies of each row, moved in opposite directions by a random mixture of the leftovers."""
    each = np.arange(len(data.rows))
    moves = np.random.default_rng(0).normal(size=(len(each), len(leftovers))) @ leftovers / np.sqrt(len(leftovers))
    copies = replace(data, groups=each if data.groups is None else data.groups).take(np.tile(each, 2))
    return replace(copies, rows=copies.rows + np.vstack([moves, -moves]))


def _limit(model: Model, alpha: float) -> float:
    assert model.novelty is not None
    return model.novelty.limit(alpha) ** 2


def _find_factor(model: Model, ratios: Floats) -> float:
    """Gives the factor on the squared limits, from those by which the pairs' squares grew.

    The median won't let a few bad pairs open the limits to strangers. Where they are tight, most pairs must still pass.
    """
    return float(max(1, np.median(ratios), np.quantile(ratios, 0.8) * _limit(model, 0.5) / _limit(model, 0.05)))


def _widen(model: Model, ratios: Floats) -> Model:
    assert model.novelty is not None
    return replace(model, novelty=replace(model.novelty, gains=model.novelty.gains / _find_factor(model, ratios)))
