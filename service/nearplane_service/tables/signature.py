"""What a model expects of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nearplane.data import Feature, Flags, Floats, Label
from nearplane.steps.axis import Axis, find_axes
from nearplane_service.schemas.reading import Decimal, Reading, Scale
from nearplane_service.tables.names import loosely, names_a_row
from nearplane_service.tables.notation import may_be_number
from nearplane_service.tables.units import judge_scale


@dataclass(frozen=True, eq=False)
class Signature:
    """`used` marks the features that a table with named columns can't leave out. `owner` is for messages.

    `columns`, `label` and `reading` are those of the training table, so that a file of one row can be read as
    that table was.
    """

    owner: str
    features: tuple[Feature, ...]
    used: Flags
    columns: Sequence[str] = ()
    label: str | None = None
    reading: Reading | None = None
    classes: Sequence[Label] = ()
    resample: bool = False
    """Whether spectra on another grid are interpolated onto the axis."""
    typical: Floats | None = None
    """A typical value of each feature."""

    def resampling(self, resample: bool) -> "Signature":
        """Give this signature as one call uses it."""
        return replace(self, resample=True) if resample else self

    @property
    def decimal(self) -> Decimal | None:
        return self.reading.decimal if self.reading else None

    @property
    def units(self) -> dict[str, str | None]:
        """Give the units of x and y, where it was trained on instruments' files that state them."""
        x, y = (self.reading.x_unit, self.reading.y_unit) if self.reading else (None, None)
        # A version may have been stored with the unit as its files abbreviated it.
        return {"x": x, "y": "absorbance" if y in ("a", "au", "od") else y}

    @property
    def scale(self) -> Scale | None:
        """Give the scale that it was trained on, were its spectra transmittances or reflectances."""
        judged = None if self.typical is None or self.axis is None else judge_scale(self.typical[self.axis.columns])
        return (self.reading and self.reading.y_scale) or judged

    @cached_property
    def takes_any_number(self) -> bool:
        """Tell whether all features are numeric, and no number such as -999 means a missing value."""
        missing = self.reading.missing if self.reading else ()
        return all(feature.categories is None for feature in self.features) and not any(map(may_be_number, missing))

    @property
    def expected(self) -> tuple[int, str]:
        return len(self.features), f"{self.owner} expects"

    @cached_property
    def axis(self) -> Axis | None:
        """Give the axis of the used features. A part of x1 to x500 is none, which only the training table shows."""
        pairs = zip(self.features, self.used, strict=True)
        axes = find_axes([feature.name if used and feature.categories is None else "" for feature, used in pairs])
        return axes[0] if axes and find_axes(self.columns or [feature.name for feature in self.features]) else None

    @cached_property
    def loose_names(self) -> frozenset[str | float]:
        places = self.axis.places.tolist() if self.axis else []
        return frozenset([*(loosely(feature.name) for feature in self.features), *places])

    @cached_property
    def categories(self) -> frozenset[str]:
        return frozenset(category for feature in self.features for category in feature.categories or ())

    def is_named_by(self, cells: Sequence[str], small_numbers: bool = False) -> bool:
        """Tell whether a row has over half of the used features' names, or nearly all if those are numbers.

        A sample can match names such as 0, 1 and 2 by chance, so they count only with `small_numbers`.
        """
        found, needed = self.loose_names.intersection(map(loosely, cells)), int(self.used.sum())
        if any(isinstance(name, str) for name in found):
            return len(found) * 2 > needed
        return len(found) >= max(2, 0.9 * needed) and (small_numbers or not found.issubset(range(100)))

    def find_ids(self, names: Sequence[str]) -> list[str]:
        """Give the columns that tell which row is which: by their names, or else the first that training left out."""
        used = {feature.name for feature, is_used in zip(self.features, self.used, strict=True) if is_used}
        spare = [name for name in names if name not in used and name != self.label]
        left_out = set(self.columns).intersection(name for name in spare if not may_be_number(name))
        return list(filter(names_a_row, spare)) or [name for name in spare if name in left_out][:1]

    def known_orders(self) -> list[list[str]]:
        """Give the orders that columns without names can be in: the features alone, or as they were in training."""
        features = [feature.name for feature in self.features]
        return [features, list(self.columns), [name for name in self.columns if name != self.label]]
