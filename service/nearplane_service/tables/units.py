"""What a spectrum's axes measure, and whether a transmittance or a reflectance is in percent."""

import re

import numpy as np

from nearplane.data import Floats
from nearplane_service.schemas.reading import Scale

RATIOS = ("transmittance", "reflectance")
QUANTITIES = ("absorbance", *RATIOS, "kubelka-munk")

_UNITS = {
    "cm-1": r"1/cm|cm\^?-1|cm⁻¹|wavenumber",
    # After another word, as in `Intensity (AU)`, these letters mean arbitrary units.
    "absorbance": r"absorbance|\babs\b|log ?\(?1/r|optical density|^(\W*\b(a|au|od)\b)+\W*$",
    "transmittance": r"transmi|% ?t\b|\bt\W*%",
    "reflectance": r"reflect|% ?r\b|\br\W*%|tgt\./ref",
    "kubelka-munk": r"kubelka",
    "nm": r"(?<!/)\bnm\b|nanomet|\bwvl\b",
    "µm": r"\b[uµμ]m\b|micromet|micron",
}
LARGEST_FRACTION = 1.5


def known_unit(text: str) -> str | None:
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, text[:200], re.IGNORECASE)), None)


def stated_unit(text: str) -> str | None:
    """Give the unit of a field that holds nothing else."""
    text = text.strip().lower()[:60]
    return known_unit(text) or ("arbitrary" if text.startswith("arbitrary") else text or None)


def stated_scale(text: str) -> Scale | None:
    if known_unit(text) not in RATIOS:
        return None
    return "percent" if re.search("%|percent", text, re.IGNORECASE) else "fraction" if "[1.0]" in text else None


def level_of(values: Floats) -> float:
    """Give how high spectra reach, without the noise at a detector's ends."""
    return float(np.quantile(np.nan_to_num(values), 0.8))


def judge_scale(values: Floats) -> Scale:
    return "percent" if level_of(values) > LARGEST_FRACTION else "fraction"
