"""One attempt at a job: start the child, relay its progress, and record how it ended."""

import logging
import signal
import subprocess
import threading
from contextlib import suppress
from typing import IO, Any

import msgspec

from nearplane_service.jobs.ledger import Claim, Ledger
from nearplane_service.jobs.messages import Advanced, Assignment, Failed, Message, Succeeded
from nearplane_service.processes import start_follower
from nearplane_service.settings import Settings

logger = logging.getLogger(__name__)

_REPORT_EVERY = 0.1
_MOST_POINTS = 1000

_CRASH_GRACE = 2.0
"""When a whole service is stopped or killed, the child may go first. That must not fail its job."""


class Interrupted(Exception):
    """The worker is stopping, and the job is left for the next one."""


class _Listener(threading.Thread):
    """Keeps the latest of what the child has said."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(name="child-listener", daemon=True)
        self._pipe = pipe
        self.latest: Advanced | None = None
        self.points: list[dict[str, Any]] = []
        self.outcome: Succeeded | Failed | None = None

    def run(self) -> None:
        decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
        # A child that is killed may leave half a line.
        with self._pipe, suppress(msgspec.DecodeError):
            for line in self._pipe:
                message = decoder.decode(line)
                if not isinstance(message, Advanced):
                    self.outcome = message
                    return
                if message.point is not None:
                    kept = self.points if len(self.points) < _MOST_POINTS else self.points[::2]
                    self.points = [*kept, message.point]
                self.latest = message


def run_attempt(claim: Claim, ledger: Ledger, settings: Settings, stopping: threading.Event) -> None:
    child = start_follower("nearplane_service.jobs.child", settings, stdout=subprocess.PIPE)
    assert child.stdin is not None
    assert child.stdout is not None
    logger.info("job %s: training %s in process %d", claim.job, claim.model, child.pid)
    listener = _Listener(child.stdout)
    listener.start()
    try:
        with suppress(BrokenPipeError):
            child.stdin.write(msgspec.json.encode(Assignment(claim.job, claim.recipe)) + b"\n")
            child.stdin.flush()
        if not _relay_progress(listener, claim, ledger, stopping):
            logger.info("job %s: cancelled, or taken over by another worker", claim.job)
            return
        outcome = listener.outcome or _explain_crash(child, stopping)
    finally:
        child.kill()
        child.wait()
        with suppress(BrokenPipeError):
            child.stdin.close()

    if isinstance(outcome, Succeeded):
        ledger.succeed(claim, outcome.version)
        logger.info("job %s: succeeded", claim.job)
    else:
        ledger.fail(claim, outcome.code, outcome.detail)
        logger.info("job %s: failed: %s", claim.job, outcome.code)


def _relay_progress(listener: _Listener, claim: Claim, ledger: Ledger, stopping: threading.Event) -> bool:
    """Return True once the child has finished or died, and False if the claim lapses first."""
    reported = None
    while True:
        listener.join(_REPORT_EVERY)
        if not listener.is_alive():
            return True
        if stopping.is_set():
            raise Interrupted
        latest, news = listener.latest, {}
        if latest is not None and latest is not reported:
            news = {"progress": latest.progress, "stage": latest.stage, "curve": listener.points}
        if not ledger.report(claim, **news):
            return False
        reported = latest


def _explain_crash(child: subprocess.Popen[bytes], stopping: threading.Event) -> Failed:
    if stopping.wait(_CRASH_GRACE):
        raise Interrupted
    code = child.poll()
    if code is None or code >= 0:
        return Failed("training_crashed", f"the training process ended with status {code}; see the worker's log")
    hint = ", which is how the system ends a process when memory runs out" if -code == signal.SIGKILL else ""
    return Failed(
        "training_crashed",
        f"the training process was killed by signal {-code} ({signal.strsignal(-code)}){hint}",
    )
