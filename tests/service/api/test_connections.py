"""Clients that stall, and clients that are only slow."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from in_process import InProcess
from live import PATIENCE, QUICK, XOR, with_timeout

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
BODY = json.dumps(XOR | QUICK).encode()
TRAIN = b"POST /api/v1/models/slow/train%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n%s\r\n\r\n"
LENGTH = b"Content-Length: %d" % len(BODY)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as running:
        yield lambda timeout: running.enter_context(InProcess(tmp_path, client_timeout=timeout, no_worker=True))


def converse(service, steps):
    """Send bytes and sleep for seconds, and then read until the service closes the connection."""
    received = bytearray()
    with (
        socket.create_connection(("127.0.0.1", service.port), timeout=PATIENCE) as connection,
        suppress(ConnectionError),
    ):
        for step in steps:
            connection.sendall(step) if isinstance(step, bytes) else time.sleep(step)
        while piece := connection.recv(1 << 20):
            received += piece
    return bytes(received)


def converse_at_once(service, *talks):
    with ThreadPoolExecutor(len(talks)) as pool:
        return list(pool.map(lambda steps: converse(service, steps), talks))


def trickle(content, seconds, pieces=15):
    size = -(-len(content) // pieces)
    return [
        step for start in range(0, len(content), size) for step in (content[start : start + size], seconds / pieces)
    ]


def test_a_body_is_asked_for_at_once(serve):
    service = serve(PATIENCE)
    with socket.create_connection(("127.0.0.1", service.port), timeout=PATIENCE) as connection:
        connection.sendall(TRAIN % (b"", LENGTH + b"\r\nExpect: 100-continue"))
        assert connection.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"


@with_timeout(1)
def test_a_request_that_stalls_anywhere_is_dropped(serve, timeout):
    service = serve(timeout)
    silent, line, endless_head, second, blank, joined, refused, body, chunks = converse_at_once(
        service,
        [],
        [HEALTH[:9]],
        trickle(HEALTH, 6 * timeout),
        [HEALTH, 0.2, HEALTH[:9]],
        [HEALTH, 0.5, b"\r\n"],
        [HEALTH + HEALTH[:9]],
        [b"POST /absent HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n" % LENGTH],
        [TRAIN % (b"", LENGTH), BODY[:9]],
        [TRAIN % (b"", b"Transfer-Encoding: chunked"), b"1\r\n{\r\n"],
    )
    assert silent == line == endless_head == b""
    assert [answer.count(b"HTTP/1.1") for answer in (second, blank, joined, refused)] == [1] * 4
    for answer in (body, chunks):
        assert answer.startswith(b"HTTP/1.1 408")
        assert json.loads(answer.partition(b"\r\n\r\n")[2])["code"] == "request_timeout"
    assert "Traceback" not in service.log


@with_timeout(1)
def test_a_client_that_takes_no_answer_is_dropped(serve, timeout):
    service = serve(timeout)
    request = b"GET /static/console/plotly/plotly.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    assert converse(service, [10 * request, 3 * timeout]).count(b"HTTP/1.1 200") < 10


@with_timeout(1)
def test_slow_bodies_held_answers_and_idle_connections_stay(serve, timeout):
    service = serve(timeout)
    slow, held, idle = converse_at_once(
        service,
        [TRAIN % (b"", LENGTH), *trickle(BODY, 2 * timeout)],
        [TRAIN % (b"?wait=%d" % (2 * timeout), LENGTH), BODY],
        [HEALTH, 2 * timeout, HEALTH.replace(b"Host", b"Connection: close\r\nHost")],
    )
    assert slow[:12] == held[:12] == b"HTTP/1.1 202"
    assert idle.count(b"HTTP/1.1 200") == 2
