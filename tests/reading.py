"""Files read as the service reads them, without the service."""

import io

import numpy as np
import openpyxl
import pytest

from nearplane.data import Feature
from nearplane.errors import NearplaneError
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.tables.files import open_table
from nearplane_service.tables.matching.features import FeatureReader
from nearplane_service.tables.profile import profile_table
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table
from nearplane_service.tables.signature import Signature


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def opened(content, options, signature=None):
    content = content.encode() if isinstance(content, str) else content
    return open_table(io.BytesIO(content), ReadOptions(**options), Limits(), signature)


def profile(content, **options):
    with opened(content, options) as table:
        return profile_table(table, options.get("categorical", []))


def read(content, **options):
    """The names, if the file has any, and the rows."""
    found = profile(content, **options)
    names = [[column["name"] for column in found["columns"]]] if found["reading"]["header"] else []
    return names + found["preview"]


def trained(content, label=None, **options):
    with opened(content, options) as table:
        roles = Roles(label, categorical=options.get("categorical", ()))
        return read_training_table(table, roles, Limits())


def model_of(content, label=None, **options):
    table = trained(content, label, **options)
    features, classes = table.data.features, table.data.classes
    used = np.ones(len(features), bool)
    return Signature("the model", features, used, table.columns, table.label, table.reading, classes)


def model(names, decimal="."):
    features = tuple(Feature(name, ("blue", "red") if name == "colour" else None) for name in names.split())
    return Signature("the model", features, np.ones(len(features), bool), reading=Reading("csv", decimal=decimal))


def classify(content, signature, **options):
    with opened(content, options, signature) as table:
        return [row for batch in FeatureReader(table, signature).batches() for row in batch.rows.tolist()]


def assert_refused(work, code, *words):
    with pytest.raises(NearplaneError) as raised:
        work()
    assert raised.value.code == code, raised.value.detail
    for word in words:
        assert word in raised.value.detail
