"""One attempt at a job: start the child, relay its progress, and record how it ended."""

import logging
import multiprocessing
import multiprocessing.forkserver
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from nearplane_service.jobs.ledger import Claim, Ledger
from nearplane_service.jobs.messages import Advanced, Failed
from nearplane_service.jobs.recipe import Recipe
from nearplane_service.registry.report import NewVersion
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

    def __init__(self, pipe: Connection) -> None:
        super().__init__(name="child-listener", daemon=True)
        self._pipe = pipe
        self.latest: Advanced | None = None
        self.points: list[dict[str, Any]] = []
        self.outcome: NewVersion | Failed | None = None

    def run(self) -> None:
        with self._pipe, suppress(EOFError, OSError):
            while isinstance(message := self._pipe.recv(), Advanced):
                if message.point is not None:
                    kept = self.points if len(self.points) < _MOST_POINTS else self.points[::2]
                    self.points = [*kept, message.point]
                self.latest = message
            self.outcome = message


def warm_up() -> None:
    """Children are forked from a process that has imported scikit-learn, which saves each job two seconds."""
    multiprocessing.set_forkserver_preload(["nearplane_service.jobs.child", __name__])
    multiprocessing.forkserver.ensure_running()


def _train(job: str, recipe: Recipe, settings: Settings, pipe: Connection) -> None:
    """Runs in the child. The import is here to keep scikit-learn out of the worker."""
    from nearplane_service.jobs.child import main

    main(job, recipe, settings, pipe.send)


def run_attempt(claim: Claim, ledger: Ledger, settings: Settings, stopping: threading.Event) -> None:
    context = multiprocessing.get_context("forkserver")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_train, args=(claim.job, claim.recipe, settings, theirs))
    with theirs:
        child.start()
    logger.info("job %s: training %s in process %d", claim.job, claim.model, child.pid)
    listener = _Listener(ours)
    listener.start()
    try:
        if not _relay_progress(listener, claim, ledger, stopping):
            logger.info("job %s: cancelled, or taken over by another worker", claim.job)
            return
        outcome = listener.outcome or _explain_crash(child, stopping)
    finally:
        child.kill()
        child.join()
        child.close()

    if isinstance(outcome, Failed):
        ledger.fail(claim, outcome.code, outcome.detail)
        logger.info("job %s: failed: %s", claim.job, outcome.code)
    else:
        ledger.succeed(claim, outcome)
        logger.info("job %s: succeeded", claim.job)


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


def _explain_crash(child: BaseProcess, stopping: threading.Event) -> Failed:
    if stopping.wait(_CRASH_GRACE):
        raise Interrupted
    code = child.exitcode
    if code is None or code >= 0:
        return Failed("training_crashed", f"the training process ended with status {code}; see the worker's log")
    hint = ", which is how the system ends a process when memory runs out" if -code == signal.SIGKILL else ""
    return Failed(
        "training_crashed",
        f"the training process was killed by signal {-code} ({signal.strsignal(-code)}){hint}",
    )
