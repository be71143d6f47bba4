import gzip
import io

from nearplane_service.inference.classifier import is_heavy
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.examples import JsonRows, Upload


def upload(content):
    return Upload(io.BytesIO(content), ReadOptions())


def test_only_short_plain_text_is_read_in_a_thread(served):
    text = b"0,1\n"
    assert not is_heavy(JsonRows(b"{}"), served)
    assert not is_heavy(upload(text), served)
    assert is_heavy(JsonRows(io.BytesIO(b"{}")))
    for content in (gzip.compress(text), text * 100_000):
        assert is_heavy(upload(content))


def test_short_text_is_heavy_if_classifying_it_may_take_long(served):
    rows = JsonRows(b" " * 2_000_000)
    assert (is_heavy(rows), is_heavy(rows, served)) == (False, True)
