"""Reads the public data sets, which are kept outside the project. The label is the last column."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from nearplane.data import Feature, LabelledRows


def data_folder() -> Path:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEARPLANE_TEST_DATA", default))
    if not folder.is_dir():
        raise SystemExit(f"no data in {folder}; set NEARPLANE_TEST_DATA")
    return folder


def read_tables(*names: str) -> list[LabelledRows]:
    """CSV files with the same columns. They get the same features and classes."""
    tables = [pd.read_csv(data_folder() / name) for name in names]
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
