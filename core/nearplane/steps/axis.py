"""Column names as places on an axis, such as wavelengths."""

import re
from collections.abc import Iterable

import numpy as np

from nearplane.data import Floats

_PLACE = re.compile(
    r"(?:X|nm|wl|wn)?[ _]?(-?\d{1,12}(?:[.,]\d{1,20})?)[ _]?[(\[]?(?:nm|[uµμ]m|cm\^?-1|cm⁻¹|1/cm|ppm|k?eV)?[)\]]?",
    re.IGNORECASE | re.ASCII,
)


def read_axis(names: Iterable[str]) -> Floats:
    """The place that each name gives, as 1100, X1100 and 1100 nm all do. NaN for any other name."""
    matches = (_PLACE.fullmatch(name.strip()) for name in names)
    return np.array([float(match[1].replace(",", ".")) if match else np.nan for match in matches])
