"""Reads the public data sets, which are kept outside the project. The label is the last column."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.model_selection import StratifiedKFold

from nearplane.data import Feature, LabelledRows

_FOLDERS = {"suite": ".csv", "field": ".csv.gz"}
_BUNDLED = {"digits": load_digits, "iris": load_iris, "wine": load_wine}
_WILD = {
    # The file, how to read it, its label, and its columns of ids.
    "ecoli": ("ecoli.data", {"sep": r"\s+", "header": None}, 8, [0]),
    "fish": ("EspeciesPescado.csv", {}, "Species", []),
    "heart_disease": ("SAheart.data", {}, "chd", ["row.names"]),
    "recurrence": ("breast-cancer.csv", {"header": None, "quotechar": "'"}, 9, []),
    "red_wine": ("winequality-red.csv", {"sep": ";"}, "quality", []),
    "seeds": ("seeds_dataset_bom.csv", {"header": None}, 7, []),
    "wisconsin": ("breast-cancer-wisconsin.data", {"header": None, "na_values": "?"}, 10, [0]),
}


def data_folder() -> Path:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEARPLANE_TEST_DATA", default))
    if not folder.is_dir():
        raise SystemExit(f"no data in {folder}; set NEARPLANE_TEST_DATA")
    return folder


def read_tables(*names: str) -> list[LabelledRows]:
    """CSV files with the same columns. They get the same features and classes."""
    return _convert([pd.read_csv(data_folder() / name) for name in names])


def list_sets(names: list[str]) -> list[str]:
    """Expand `field`, `suite`, `holdout` and folders of CSV files into the sets that they hold."""
    sets: list[str] = []
    for name in names:
        if name in _FOLDERS:
            sets += sorted(short_name(path) for path in (data_folder() / name).glob(f"*{_FOLDERS[name]}"))
        elif name == "holdout":
            sets += [*_BUNDLED, *_WILD]
        elif Path(name).is_dir():
            sets += sorted(str(path.resolve()) for path in Path(name).glob("*.csv"))
        else:
            sets.append(name)
    return sets


def short_name(name: str | Path) -> str:
    return Path(name).name.removesuffix(".gz").removesuffix(".csv")


def list_kind(kind: str) -> set[str]:
    """The sets of the field that are "spectra", "measurement" or "mixed"."""
    kinds = pd.read_csv(data_folder() / "field" / "peers.csv", index_col="set")["kind"]
    return set(kinds.index[kinds == kind])


def read_set(name: str) -> LabelledRows:
    """A public set by its name, or a CSV file by its path."""
    if name in _BUNDLED:
        table = _BUNDLED[name](as_frame=True).frame
    elif name in _WILD:
        file, options, label, ignored = _WILD[name]
        table = pd.read_csv(data_folder() / "wild" / file, **options).drop(columns=ignored)
        table["the label"] = table.pop(label)
    else:
        places = [Path(name), *(data_folder() / folder / f"{name}{suffix}" for folder, suffix in _FOLDERS.items())]
        if (path := next(filter(Path.is_file, places), None)) is None:
            raise SystemExit(f"there is no set or file {name!r}")
        table = pd.read_csv(path)
    return _convert([table])[0]


def outer_folds(data: LabelledRows, seed: int = 0) -> Iterator[tuple[LabelledRows, LabelledRows]]:
    """The training and test rows of three stratified folds."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(data.rows, data.targets))
    return ((data.take(training), data.take(test)) for training, test in splits)


def _convert(tables: list[pd.DataFrame]) -> list[LabelledRows]:
    whole = pd.concat(tables, ignore_index=True)
    targets, classes = pd.factorize(whole.pop(whole.columns[-1]), sort=True)
    features, columns = [], []
    for name, column in whole.items():
        if pd.api.types.is_numeric_dtype(column):
            features.append(Feature(str(name)))
            columns.append(column.to_numpy(dtype=float))
        else:
            codes, categories = pd.factorize(column, sort=True)
            features.append(Feature(str(name), tuple(categories)))
            columns.append(np.where(codes < 0, np.nan, codes))
    data = LabelledRows(tuple(features), np.column_stack(columns), tuple(classes.tolist()), targets)
    ends = np.cumsum([len(table) for table in tables])
    return [data.take(part) for part in np.split(np.arange(len(whole)), ends[:-1])]
