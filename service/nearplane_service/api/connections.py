"""uvicorn's connections, but one whose client has stalled is dropped."""

import asyncio
import logging
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nearplane.errors import NearplaneError
from nearplane_service.api.problems import problem

logger = logging.getLogger(__name__)

_LOOKS = 10


class TimeoutProtocol(HttpToolsProtocol):
    """A request's line and headers must come within `patience` seconds. A body or an answer may pause for as long.

    It looks now and then, since a timer for each request would slow them all.
    """

    def __init__(self, patience: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._patience = patience
        self._received = self._idle_looks = 0
        self._progress: object = None
        self._complete: object = None
        """The scope of the last request that came whole."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def on_body(self, body: bytes) -> None:
        self._received += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._complete = self.scope
        super().on_message_complete()

    def _look(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        progress = (self.cycle, self._received, unsent) if unsent or self._waits_for_request() else None
        self._idle_looks = self._idle_looks + 1 if progress and progress == self._progress else 0
        self._progress = progress
        self._next_look = self.loop.call_later(self._patience / _LOOKS, self._look)
        if self._idle_looks >= _LOOKS:
            self._drop(unsent)

    def _waits_for_request(self) -> bool:
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None or self.scope is not self._complete
        return self.cycle.more_body and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)

    def _drop(self, unsent: int) -> None:
        # A close would wait until the client has taken what is unsent.
        if unsent:
            self.transport.abort()
            return
        if self.cycle is not None and not self.cycle.response_started:
            detail = f"the body stopped for {self._patience:g} s (NEARPLANE_CLIENT_TIMEOUT); send the request again"
            logger.warning("a connection was dropped, as %s", detail.partition(";")[0])
            answer = problem(
                self.cycle.scope["path"], NearplaneError("request_timeout", detail), {"Connection": "close"}
            )
            headers = [b"%s: %s\r\n" % header for header in answer.raw_headers]
            self.transport.writelines([b"HTTP/1.1 408 Request Timeout\r\n", *headers, b"\r\n", answer.body])
            self.cycle.disconnected = True
        self.transport.close()
