"""Labels read as classes: integers, booleans or strings."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from nearplane.data import Flags, Indices, Label
from nearplane.errors import InvalidInput
from nearplane.spelling import Vocabulary, as_integer, as_text
from nearplane_service.platform.errors import enumerate_some, quote
from nearplane_service.tables.cells.values import NO_VALUE, Codes, Ids
from nearplane_service.tables.notation import FORMULA_ERRORS, Notation, either_number

INT64 = range(-(2**63), 2**63)

_TYPE_NAMES = {int: "an integer", bool: "a boolean", str: "text"}
_FEW_CLASSES = 20


class Labels:
    """Gathers a column of labels. Null, the empty text and a formula's error mean that a row has none."""

    def __init__(self, notation: Notation) -> None:
        self._notation = notation
        self._typed = notation.typed
        self._codes: Codes[Label] = Codes()
        self._first: tuple[Label, str] | None = None
        self._rows = 0

    def extend(self, cells: Sequence[object], place: Callable[[int], str]) -> None:
        self._rows += len(cells)
        if self._typed:
            self._codes.extend(self._check(cell, index, place) for index, cell in enumerate(cells))
        else:
            self._codes.extend(None if text in FORMULA_ERRORS else text or None for text in map(as_text, cells))

    def _check(self, cell: object, index: int, place: Callable[[int], str]) -> Label | None:
        if cell is None or cell == "":
            return None
        if isinstance(cell, float) and not math.isfinite(cell):
            raise InvalidInput("not_finite", f"the label of {place(index)} is {cell}; send null for a row without one")
        if isinstance(cell, float) and cell.is_integer():
            cell = int(cell)
        if not isinstance(cell, int | str) or (isinstance(cell, int) and cell not in INT64):
            raise InvalidInput(
                "continuous_label" if isinstance(cell, float) else "invalid_label",
                f"the label of {place(index)} is {quote(cell)}{', which looks continuous' * isinstance(cell, float)}; "
                "a label names a class, with a 64-bit integer, a boolean or a string",
            )
        if self._first is None:
            self._first = cell, place(index)
        first, first_place = self._first
        if type(cell) is not type(first):
            raise InvalidInput(
                "mixed_labels",
                f"labels mix types: that of {first_place} is {_TYPE_NAMES[type(first)]} ({quote(first)}), "
                f"and that of {place(index)} is {_TYPE_NAMES[type(cell)]} ({quote(cell)})",
            )
        return cell

    def as_ids(self) -> Ids:
        return Ids(list(map(str, self._codes.values)), self._codes.recode(range(len(self._codes.values))), "label")

    def blank(self, rows: Flags) -> None:
        """Take these rows' labels away."""
        values, codes = [*self._codes.values, None], np.where(rows, NO_VALUE, self.as_ids().codes)
        self._codes = Codes()
        self._codes.extend(values[code] for code in codes.tolist())

    def as_new_classes(self, column: str | None) -> tuple[tuple[Label, ...], Indices]:
        """Give the sorted classes, and each row's index among them (NO_VALUE without a label)."""
        labels = self._codes.values
        if not self._typed:
            integers = [self._as_type(label, int) for label in labels]
            if None not in integers:
                labels = [label for label in integers if label is not None]
        classes = tuple(sorted(set(labels)))
        self._refuse_continuous(classes, column)
        return classes, self._index(labels, classes)

    def as_classes_of(self, known: Sequence[Label]) -> tuple[tuple[Label, ...], Indices]:
        """Give the same by the type of a model's classes, which come first."""
        kind = type(known[0])
        vocabulary = Vocabulary([as_text(label) for label in known])
        exact, labels = set(known), []
        for given in self._codes.values:
            if kind is str and given in exact:
                label: Label | None = given
            elif kind is str and (index := vocabulary.find(given, self._notation.plain)) is not None:
                label = known[index]
            else:
                label = self._as_type(given, kind)
            if label is None:
                raise InvalidInput(
                    "label_type",
                    f"the label {quote(given)} is not {_TYPE_NAMES[kind]}, "
                    f"as the model's classes are: {enumerate_some(known)}",
                )
            labels.append(label)
        classes = (*known, *sorted(set(labels) - set(known)))
        return classes, self._index(labels, classes)

    def _index(self, labels: Sequence[Label], classes: Sequence[Label]) -> Indices:
        if not labels:
            raise InvalidInput(
                "no_labels",
                "no row has a label; set `label`. A spectrum's is by default its folder, or the last column of "
                "`labels_file` that doesn't name samples",
            )
        position = {label: index for index, label in enumerate(classes)}
        return self._codes.recode([position[label] for label in labels])

    def _refuse_continuous(self, classes: Sequence[Label], column: str | None) -> None:
        if self._typed and not all(type(label) is int for label in classes):
            return
        numbers = [number for label in classes if (number := either_number(str(label))) is not None]
        if len(numbers) < len(classes):
            return
        whole = all(number.is_integer() for number in numbers)
        if len(classes) > (max(_FEW_CLASSES, self._rows // 2) if whole else max(2, min(_FEW_CLASSES, self._rows // 2))):
            raise InvalidInput(
                "continuous_label",
                f"the label{f' {quote(column)}' if column else ''} looks continuous: {self._rows:,} rows have "
                f"{len(classes):,} different numbers, such as {enumerate_some(classes, 3)}. "
                "Name the column of classes with `label`, or cut this one into ranges",
            )

    def _as_type(self, label: Label, kind: type) -> Label | None:
        text = as_text(label)
        if kind is str:
            return text
        whole = as_integer(self._notation.plain(text))
        if kind is bool:
            return bool(whole) if whole in (0, 1) else {"true": True, "false": False}.get(text.lower())
        return whole if whole is not None and whole in INT64 else None
