"""The process that runs a job. It never touches the database, and ends when its worker does."""

import logging
import os
import signal
from multiprocessing.connection import Connection

from nearplane.errors import NearplaneError
from nearplane_service.jobs.kind import JobSpec, load_kind
from nearplane_service.jobs.running import Failed, RunningJob, Succeeded
from nearplane_service.platform.logs import configure_logging, fields
from nearplane_service.platform.processes import follow_parent, give_way
from nearplane_service.platform.settings import Settings


def run_child(job: str, kind_name: str, spec: JobSpec, settings: Settings, pipe: Connection) -> None:
    # Ctrl-C is for the worker, which hands the job back before it ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    follow_parent(lambda: os._exit(1))
    give_way()
    kind = load_kind(kind_name)
    try:
        pipe.send(Succeeded(kind.run(spec, RunningJob(job, settings, pipe.send))))
    except NearplaneError as error:
        pipe.send(Failed(error.code, error.detail))
    except MemoryError:
        pipe.send(Failed("out_of_memory", f"{kind.activity} ran out of memory; {kind.memory_advice}"))
    except Exception as error:
        configure_logging(settings.log_format)
        logging.getLogger(__name__).exception("job %s: %s broke off", job, kind.activity, extra=fields(job=job))
        pipe.send(Failed(f"{kind.activity}_failed", f"{kind.activity} stopped on {type(error).__name__}: {error}"))
