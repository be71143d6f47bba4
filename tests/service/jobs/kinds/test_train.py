import io
import os

import joblib
import pytest

from live import XOR
from nearplane_service.jobs.kinds.train.fit import count_threads
from nearplane_service.jobs.kinds.train.request import check_training
from nearplane_service.platform.limits import Limits
from nearplane_service.platform.settings import Settings
from nearplane_service.schemas.options import ReadOptions, TrainOptions
from nearplane_service.tables.examples import Inline, Upload

ROWS = Inline(**XOR)
FILE = Upload(io.BytesIO(b"a,b,class\n0,0,0\n1,1,0\n0,1,1\n1,0,1\n"), ReadOptions(delimiter="comma"))


@pytest.mark.parametrize(
    ("sources", "released"),
    [
        ({"data": ROWS}, "f7688b18b6227d5b1f116c35b164c6d612df31984616493b4b160f9f91c248bc"),
        ({"data": FILE}, "56f642d5c719caacc97c63ccc9c021a06b36c289a2b017580ae6225b0eda74e2"),
        ({"data": FILE, "validation": ROWS}, "315e3aa993087c4ef2ce56e1ca52cd38e16607780f4708afc60c7ace7129de22"),
    ],
    ids=["rows", "file", "both"],
)
def test_a_request_has_the_fingerprint_that_the_first_release_gave_it(sources, released):
    """Else a retry across an upgrade is refused. Leave a new field out of what is stored while it is unused."""
    options = TrainOptions(method="planes", params={"units_per_class": 1, "restarts": 2}, seed=7)
    assert check_training("xor", options, None, None, Limits(), **sources).fingerprint == released


def test_training_takes_the_threads_that_are_set_or_else_every_core(monkeypatch):
    monkeypatch.setenv("NEARPLANE_TRAINING_THREADS", "37")
    assert count_threads(Settings()) == 37
    monkeypatch.delenv("NEARPLANE_TRAINING_THREADS")
    assert 1 <= count_threads(Settings()) == joblib.cpu_count() <= os.cpu_count()
