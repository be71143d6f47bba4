import asyncio
import gzip
import io
import threading

import pytest

from nearplane_service.inference.placement import (
    Place,
    Runner,
    place_for_body,
    place_for_file,
    place_for_reading,
    place_for_rows,
)
from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import Upload


def upload(content):
    return Upload(io.BytesIO(content), ReadOptions())


def test_more_work_goes_further_from_the_event_loop(served):
    assert [place_for_body(size) for size in (100, MEGABYTE, 3 * MEGABYTE)] == list(Place)
    assert [place_for_rows(rows, served) for rows in (1, 10_000, 1_000_000)] == list(Place)


def test_only_small_plain_text_is_read_in_a_thread(served):
    body, text = io.BytesIO(b"{}"), b"0,1\n"
    assert place_for_reading(body, upload(text)) == place_for_file(upload(text), served) == Place.THREAD
    assert place_for_reading(io.BytesIO(bytes(3 * MEGABYTE))) == Place.PROCESS
    for content in (gzip.compress(text), text * 100_000):
        assert place_for_reading(body, upload(content)) == place_for_file(upload(content), served) == Place.PROCESS


@pytest.mark.parametrize("needed", [Place.LOOP, Place.THREAD])
def test_a_writer_runs_where_it_asks_to(needed):
    def write(place, send):
        if place < needed:
            return needed
        send(b"done")
        return threading.current_thread() is threading.main_thread()

    runner = Runner(Isolation(Limits(), ["nearplane_service.app"]))
    assert asyncio.run(runner.write(write, Place.LOOP, abandoned=None)) == (b"done", needed is Place.LOOP)
