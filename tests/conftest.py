import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from live import lacking

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A lengthy file that started last would leave the other cores idle."""
    items.sort(key=lambda item: item.get_closest_marker("lengthy") is None)


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets, which is no part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEARPLANE_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        lacking(f"no test data in {folder}; set NEARPLANE_TEST_DATA")
    return folder
