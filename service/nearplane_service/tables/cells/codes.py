"""Distinct values numbered as they come, block after block."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from nearplane.data import Indices

Value = TypeVar("Value", bound=Hashable)

NO_VALUE = -1


class Codes(Generic[Value]):
    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}
        self._parts: list[Indices] = []

    def extend(self, values: Iterable[Value | None]) -> None:
        numbers = self._numbers
        codes = [NO_VALUE if value is None else numbers.setdefault(value, len(numbers)) for value in values]
        self._parts.append(np.array(codes, dtype=np.intp))

    @property
    def values(self) -> list[Value]:
        """The distinct values, in order of appearance."""
        return list(self._numbers)

    def recode(self, numbers: Sequence[int]) -> Indices:
        """Each row's number, given one for each of `values`. A row without a value has NO_VALUE."""
        return np.array([*numbers, NO_VALUE], dtype=np.intp)[np.concatenate(self._parts)]
